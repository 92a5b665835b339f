"""The ipywidgets controls that change `Settings`, and so call Python."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets

from shapeviz.render.notebook import close_all
from shapeviz.settings import LEVELS, NamedSize, Settings

if TYPE_CHECKING:
    from shapeviz.analysis.dims.choice import FreeDim

_PROVIDERS = {"": "CUDA, memory on CPU", "cuda": "CUDA", "webgpu": "WebGPU", "cpu": "CPU"}
_SLIDERS_IN_SIGHT = 6
_UNSET_HIGH = 1024
# ipywidgets hands a description to MathJax, with no way to opt out. These look the same.
_NOT_MATHS = str.maketrans("$\\", "＄＼")


class Controls:
    """`changed` gets a function from the current settings to the new ones."""

    def __init__(self, changed: Callable[[Callable[[Settings], Settings]], None]) -> None:
        self.box = ipywidgets.HBox()
        self.box.add_class("shapeviz-controls")
        self._changed = changed
        # The thread that is writing to the controls. A change from any other is the user's.
        self._syncing: int | None = None
        self._sliders: dict[str, Any] = {}
        self._typed: tuple[str, ...] = ()
        self._dragged: set[Settings] = set()
        self._fields: dict[str, Any] = {
            "provider": ipywidgets.Dropdown(description="Provider"),
            "level": ipywidgets.Dropdown(description="Level", options=LEVELS),
            **{
                name: ipywidgets.Checkbox(
                    description=name.capitalize(), indent=False, tooltip=f"enable_mem_{name}"
                )
                for name in ("reuse", "pattern")
            },
        }
        for name, control in self._fields.items():
            self._on_change(control, lambda now, value, name=name: now.replace(**{name: value}))
        self._text = ipywidgets.Text(
            description="Sizes", placeholder="x[1,3,?,1..512], n=2", continuous_update=False
        )
        self._on_change(self._text, self._with_typed_sizes)
        self._more = ipywidgets.Checkbox(indent=False)
        self._more.observe(lambda _: self._arrange(), "value")

    def show(
        self,
        settings: Settings,
        free: Sequence[FreeDim] | None,
        colours: Mapping[str, str],
        recorded: Settings | None,
    ) -> None:
        """`free` is None where the sizes were refused. The sliders then stay, to put them right.

        `recorded` has the provider and the level of a recording, which no control can change.
        """
        self._syncing = threading.get_ident()
        try:
            session = recorded or settings
            provider = session.provider or ""
            options = _PROVIDERS | {provider: _PROVIDERS.get(provider, provider)}
            self._fields["provider"].options = [(label, key) for key, label in options.items()]
            self._fields["provider"].value = provider
            for name in ("level", "reuse", "pattern"):
                self._fields[name].value = getattr(session, name)
            self._fields["provider"].disabled = self._fields["level"].disabled = bool(recorded)
            strings = tuple(item for item in settings.size_items if isinstance(item, str))
            if strings != self._typed:
                self._typed, self._text.value = strings, ",".join(strings)
            if free is None:
                return self._arrange()
            # While a slider is dragged, the answers lag behind it and must not pull it back.
            if settings in self._dragged and [dim.name for dim in free] == list(self._sliders):
                for dim in free:
                    _show_dim(self._sliders[dim.name], dim, moves=dim.assumed)
            else:
                self._dragged.clear()
                self._place_sliders(free, colours)
        finally:
            self._syncing = None

    def _on_change(self, control: Any, change: Callable[..., Settings]) -> None:
        def observed(event: Any) -> None:
            if self._syncing != threading.get_ident():
                self._changed(lambda now: change(now, event.new))

        control.observe(observed, "value")

    def _with_typed_sizes(self, now: Settings, text: str) -> Settings:
        """What is typed replaces the strings, and comes after what the sliders have set."""
        kept = [item for item in now.size_items if not isinstance(item, str)]
        self._typed = (text,) if text.strip() else ()
        return now.replace(sizes=[*kept, *self._typed])

    def _with_dim(self, now: Settings, name: str, size: int) -> Settings:
        def is_replaced(item: object) -> bool:
            return isinstance(item, NamedSize) and item.name == name and isinstance(item.size, int)

        kept = [item for item in now.size_items if not is_replaced(item)]
        self._dragged.add(moved := now.replace(sizes=[*kept, {name: size}]))
        return moved

    def _place_sliders(self, free: Sequence[FreeDim], colours: Mapping[str, str]) -> None:
        old, self._sliders = self._sliders, {}
        for dim in free:
            # The slider's steps count from its minimum.
            low = -(-dim.low // dim.step) * dim.step if dim.step > 1 else dim.low
            high = dim.high or (_UNSET_HIGH if dim.value is None else max(16, 8 * dim.value))
            slider = ipywidgets.IntSlider(min=min(low, high), max=high, step=dim.step)
            slider.style.handle_color = colours.get(dim.name)
            _show_dim(slider, dim, moves=True)
            self._on_change(
                slider, lambda now, size, name=dim.name: self._with_dim(now, name, size)
            )
            self._sliders[dim.name] = slider
        self._arrange()
        for slider in old.values():
            close_all(slider)

    def _arrange(self) -> None:
        sliders = list(self._sliders.values())
        self._more.description = f"All {len(sliders)} dims"
        self._more.layout.display = None if len(sliders) > _SLIDERS_IN_SIGHT else "none"
        for at, slider in enumerate(sliders):
            slider.layout.display = None if at < _SLIDERS_IN_SIGHT or self._more.value else "none"
        self.box.children = [*self._fields.values(), self._text, *sliders, self._more]


def _show_dim(slider: Any, dim: FreeDim, *, moves: bool) -> None:
    is_unset = dim.value is None
    slider.description = dim.name.translate(_NOT_MATHS) + " = ?" * is_unset
    state = "depends on the data" if is_unset else "assumed" if dim.assumed else "given"
    slider.tooltip = f"{dim.name}: {state}"
    (slider.add_class if is_unset else slider.remove_class)("shapeviz-unset")
    if moves and dim.value is not None:
        slider.max, slider.min = max(slider.max, dim.value), min(slider.min, dim.value)
        slider.value = dim.value
