import pytest

import felloe


@pytest.fixture(params=felloe.devices(), ids=lambda device: device.name)
def device(request):
    return request.param
