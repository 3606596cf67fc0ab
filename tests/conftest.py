import os

from hypothesis import HealthCheck, settings

# No deadline, since a first call compiles. EXAMPLES=2000 searches harder, from fresh seeds.
settings.register_profile(
    "fastfisher",
    deadline=None,
    derandomize="EXAMPLES" not in os.environ,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
    database=None,
)
settings.load_profile("fastfisher")
os.environ["MPLBACKEND"] = "Agg"
