import shapeviz
from shapeviz import examples


def test_a_report_counts_steps_from_one_as_the_timeline_does():
    plan = shapeviz.load(examples.reuse()).memory("n=4")
    assert "The peak is at step 3 of 8: MatMul → wide." in plan.report().lines


def test_a_suggested_range_starts_at_a_size_that_the_model_takes():
    findings = shapeviz.load(examples.patches()).dims("height=16..1024").findings
    assert findings[0].remedy == "Give a range for width, such as width=16..512."


def test_a_verdict_says_what_a_remedy_saves():
    verdict = shapeviz.load(examples.fallback()).placement().verdict
    assert verdict.endswith("Casting would save 2 copies.")


def test_a_diff_gives_each_cause_its_copies_before_and_after():
    model = shapeviz.load(examples.size_input())
    why = shapeviz.diff(model, model.using(backward_fallback=True)).summary["Why"]
    assert "inputs read on the host (copies 1 → 0)" in why
