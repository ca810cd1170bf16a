"""What to do next. `rules` decide what applies, `ordering` ranks it, and `messages` word it."""
