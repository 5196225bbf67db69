"""Random text rarely names a record, so most of the valid requests are pointed at real ones."""

import os
from itertools import count
from uuid import uuid4

import schemathesis

REAL = {"sku": "secret", "kind": "secret", "payment": "secret", "currency": "KWD", "cart": None}
REAL |= {"type": None, "workspace": None}
turns = count()


def aimed(body, keep):
    if isinstance(body, list):
        return [aimed(each, keep) for each in body]
    if not isinstance(body, dict):
        return body
    return {
        name: REAL[name] if name in REAL and name not in keep else aimed(value, keep)
        for name, value in body.items()
    }


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.meta is None or not case.meta.generation.mode.is_positive:
        return
    if case.method.upper() == "POST" and "Idempotency-Key" in (case.headers or {}):
        case.headers["Idempotency-Key"] = str(uuid4())
    if next(turns) % 3:
        for name in case.path_parameters or {}:
            case.path_parameters[name] = int(os.environ["EXCEPTION"]) if name == "id" else "secret"
        if isinstance(case.body, dict):
            case.body = aimed(case.body, keep={"kind"} if "refunds" in case.path else ())
