"""The working of a query, as a course shows it.

factors      a model as tables over the user's own variables; `tabulate` makes it, by way of
             `network` or `program`
elimination  variable elimination on those, factor by factor
draws        a fixed number of draws: the first ones, and the estimate as it settles (`plot`)
sheet        paragraphs and tables, as text or as HTML
"""
