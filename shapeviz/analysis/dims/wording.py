"""Phrases that several findings share."""

from shapeviz.analysis.dims.conditions import Domain
from shapeviz.analysis.dims.facts import Check
from shapeviz.graph import Node


def node_text(node: Node) -> str:
    return f"the {node.op_type} node {node.name or node.output}"


def demand_text(check: Check) -> str:
    if check.kind == "broadcast":
        return f"{check.left} and {check.right} to be equal, or one of them 1"
    return f"{check.left} to be {'' if check.kind == 'equal' else 'at least '}{check.right}"


def domain_text(domain: Domain) -> str:
    """Such as `a multiple of 32` or `at most 512`."""
    low, high, step = domain.low, domain.high, domain.step
    if low == high:
        return str(low)
    parts = []
    if step > 1:
        rest = f" plus {low % step}" if low % step else ""
        slack = f" (or up to {domain.slack} less)" if domain.slack else ""
        parts.append(f"a multiple of {step}{rest}{slack}")
    if low > step:
        parts.append(f"at least {low}" if high is None else f"from {low} to {high}")
    elif high is not None:
        parts.append(f"at most {high}")
    return ", ".join(parts) or "at least 1"
