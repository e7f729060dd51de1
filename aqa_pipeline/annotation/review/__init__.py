"""Two annotators and an adjudicator: what they are asked, and what their answers settle."""
