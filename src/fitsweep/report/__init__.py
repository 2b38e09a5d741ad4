"""The HTML report. Apart from the lesson, it is rendered from findings and fits no model."""
