"""The SVM's solvers and its duality gap."""
