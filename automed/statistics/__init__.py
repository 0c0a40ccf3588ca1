"""Pure functions of arrays. Each gives its definition, its shapes, its ties and its source.

Many take ``weights`` of shape (n_weightings, n_rows) and return one value for each weighting, so
that one call serves a plain score and a whole bootstrap.
"""
