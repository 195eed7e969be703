"""`python -m specseek.cloudsim` serves CloudSim until it is interrupted."""

import argparse

import uvicorn

from specseek.cloudsim import DEFAULT_PORT, SPEC_PATH, create_app
from specseek.cloudsim.app import bundled_spec
from specseek.settings import write_texts

parser = argparse.ArgumentParser(prog="python -m specseek.cloudsim", description="Serve CloudSim on 127.0.0.1.")
parser.add_argument("--port", type=int, default=DEFAULT_PORT)
parser.add_argument("--write-spec", action="store_true", help="write the bundled spec from the app, and exit")
arguments = parser.parse_args()
if arguments.write_spec:
    write_texts({SPEC_PATH: bundled_spec()})
else:
    uvicorn.run(create_app(), host="127.0.0.1", port=arguments.port)
