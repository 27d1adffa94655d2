"""The rule alone: nothing here is called."""

from ipaddress import ip_address, ip_network

import pytest

from beliefscope.collector.alerts.addresses import Reach

ON_LOOPBACK, EXPOSED = Reach(exposed=False), Reach(exposed=True)
LISTING_ALL = Reach(True, (ip_network("0.0.0.0/0"), ip_network("::/0")))


def allowed(address):
    return [reach.refusal(ip_address(address)) is None for reach in (ON_LOOPBACK, EXPOSED, LISTING_ALL)]


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "::ffff:93.184.215.14"])
def test_public_addresses_are_called(address):
    assert allowed(address) == [True, True, True]


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "127.9.9.9",
        "::1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "fd12::1",
        "fec0::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ],
)
def test_an_exposed_server_calls_private_addresses_only_if_they_are_listed(address):
    assert allowed(address) == [True, False, True]


@pytest.mark.parametrize(
    "address",
    [
        "169.254.0.7",
        "fe80::1",
        "fe80::1%eth0",
        "::ffff:169.254.0.7",
        "::169.254.0.7",
        "64:ff9b::a9fe:7",
        "2002:a9fe:7::",
        "fd00:ec2::1",
        "0.0.0.0",
        "::",
        "224.0.0.1",
    ],
)
def test_some_are_never_called(address):
    assert allowed(address) == [False, False, False]


def test_a_listed_range_lets_in_only_itself():
    reach = Reach(True, (ip_network("10.2.0.0/16"),))
    assert [bool(reach.refusal_of_host(host)) for host in ("10.2.3.4", "10.3.3.4", "localhost", "hooks.example")] == [
        False,
        True,
        True,
        False,
    ]
