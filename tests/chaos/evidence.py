"""What was seen from outside, as tables in the schema `seen`, for the checks to join."""

from psycopg.types.json import Jsonb

_ENTRY = 'workspace text, "order" text, ref text, amount numeric'
TABLES = {
    # The sandbox's books.
    "payments": f"{_ENTRY}, status text, refunded numeric, dispute text",
    "charges": _ENTRY,
    "refunds": f"{_ENTRY}, kind text, status text, payment text, key text",
    "invoices": _ENTRY,
    "deliveries": 'workspace text, "order" text, lines jsonb, at timestamptz',
    "leases": 'key text, "order" text, status text',
    # The shop's.
    "writes": "workspace text, key text, path text, body jsonb, sent_at timestamptz, taken bool,"
    " answer jsonb",
    "surprises": "what text",
    "webhooks": "id bigint, kind text, record_ref text",
    # The monitor's, and the storm's.
    "health": "asked_at timestamptz, answered_at timestamptz, code int, status text, sweeps jsonb",
    "troubles": "began timestamptz, ended timestamptz, down bool",
    "watched": 'workspace text, "order" text, began timestamptz, ended timestamptz,'
    " faults_were_met bool",
    "ending": "calm_at timestamptz, is_whole bool, strays int[]",
}


def of_the_ending(world, calm_at):
    return {
        "ending": [{"calm_at": calm_at, "is_whole": world.is_whole(), "strays": world.strays()}]
    }


def of_the_round(world, traffic, storm, books):
    return books | {
        "leases": [{"key": key, **lease} for key, lease in books["leases"].items()],
        "writes": traffic.storefront.writes,
        "surprises": [{"what": each} for each in traffic.storefront.surprises],
        "webhooks": [each["data"] for each in world.inbox.received],
        "health": list(traffic.health),
        "troubles": world.troubles,
        "watched": storm.watched,
    }


def store(connection, evidence):
    connection.execute("CREATE SCHEMA IF NOT EXISTS seen")
    for table in TABLES.keys() & evidence.keys():
        rows = f"SELECT * FROM jsonb_to_recordset(%s) AS t({TABLES[table]})"
        connection.execute(f"DROP TABLE IF EXISTS seen.{table} CASCADE")
        connection.execute(f"CREATE TABLE seen.{table} AS {rows}", [Jsonb(evidence[table])])
