"""Who is scored, as of when, and how earlier cohorts turned out."""
