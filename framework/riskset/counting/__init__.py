"""Who is at risk when: risk sets, life tables, censoring, influence and the product integral."""
