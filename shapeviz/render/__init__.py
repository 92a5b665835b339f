"""Renderers decide nothing: they turn reports and scenes into text, HTML, charts and widgets."""
