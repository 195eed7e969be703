"""`python -m specseek.cloudsim` serves CloudSim until it is interrupted."""

import argparse

import uvicorn

from specseek.cloudsim import DEFAULT_PORT, SPEC_PATH, create_app
from specseek.cloudsim.app import bundled_spec

parser = argparse.ArgumentParser(prog="python -m specseek.cloudsim", description="Serve CloudSim on 127.0.0.1.")
parser.add_argument("--port", type=int, default=DEFAULT_PORT)
parser.add_argument("--write-spec", action="store_true", help="write the bundled spec from the app, and exit")
arguments = parser.parse_args()
if arguments.write_spec:
    SPEC_PATH.write_text(bundled_spec(), encoding="utf-8")
else:
    uvicorn.run(create_app(), host="127.0.0.1", port=arguments.port)
