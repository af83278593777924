"""How sure a metric is, whether one model beats another, and how both vary by group."""
