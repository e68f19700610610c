import pytest


@pytest.fixture(params=["async", "plain", pytest.param("process", marks=pytest.mark.slow)])
def shape(request):
    return request.param


@pytest.fixture
def runs_of(client, finished):
    """Triggers vendor.sync with these arguments, and gives its runs once it has finished."""

    async def runs_of(tenant_id=None, **args):
        request = await client.trigger("vendor.sync", tenant_id=tenant_id, args=args)
        return (await finished(request)).runs

    return runs_of
