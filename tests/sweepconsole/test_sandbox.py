import httpx
import pytest

pytestmark = pytest.mark.sqlite


def test_a_fault_can_be_narrowed_to_a_workspace_and_cleared_for_it_alone(sandbox):
    def statuses(workspace):
        order = {"workspace": workspace, "ref": "o1", "lines": []}
        lookup = client.post("/accounting/payments/find", json={**order, "order": "o1"})
        return {lookup.status_code, client.post("/fulfillment", json={"order": order}).status_code}

    headers = {"Authorization": f"Bearer {sandbox.token}"} if sandbox.token else {}
    with httpx.Client(base_url=sandbox.url, headers=headers, trust_env=False) as client:
        for workspace in ("east", "west"):
            client.post("/faults", json={"fault": "down", "workspace": workspace})
        assert [statuses(each) for each in ("east", "west", "north")] == [{503}, {503}, {200}]
        client.post("/recover", json={"workspace": "east"})
        assert [statuses(each) for each in ("east", "west")] == [{200}, {503}]
