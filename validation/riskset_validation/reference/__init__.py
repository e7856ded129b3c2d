"""Values from R, frozen so that neither the harness nor the tests need R. `freeze.py` makes them."""
