"""Precedent: where this person has filed such mail before. Values in, values out.

`features` turns a mail into hashed terms, `index` finds the examples that share them, `evidence`
sums that up for each folder, `combiner` turns the sums into probabilities, and `corrections` has
the last word. `nature` tells routine mail from the rest, and `drags` notes what was put back.
`series` makes one folder of those by year or month.
Nothing is imported here, so that only those who consult pay for numpy.
"""
