"""The UBM, its statistics, and the subspaces learnt from them."""
