"""The discriminants' fold fitters: from merged statistics, batched, and leave-one-out."""
