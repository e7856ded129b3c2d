"""What every model made of trees needs: binning, histograms, partitioning and descent.

A grower bins the columns once (`binning`). At each node it sums the rows by bin (`histograms`), scores the cuts by its
own rule, and hands the rows to two children (`partitioning`). It writes the splits as `nodes` describes, and `descent`
finds the leaves of new rows. `histograms`, `partitioning` and `descent` are compiled, so they import numba.
"""
