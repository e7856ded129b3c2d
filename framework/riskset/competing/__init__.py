"""From cause-specific hazards to cumulative incidence, and the risk sets of the subdistribution hazard."""
