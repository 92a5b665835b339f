"""What to draw, as plain data: folded levels, their geometry, colourings and the timeline."""
