"""Which addresses a channel may call. Whoever can make a rule must not reach, through it, what only the server can."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# Clouds serve credentials at these, as they do at link-local addresses.
_METADATA = tuple(map(ip_network, ("fd00:ec2::/32", "100.100.100.200/32", "168.63.129.16/32")))
_NAT64, _IPV4_COMPATIBLE = IPv6Network("64:ff9b::/96"), IPv6Network("::/96")


@dataclass(frozen=True, slots=True)
class Reach:
    """A server is `exposed` unless it is bound to loopback."""

    exposed: bool = True
    allowed: tuple[Network, ...] = ()

    def refusal(self, address: Address) -> str | None:
        """Why the address may not be called, if it may not."""
        address = _unwrapped(address)
        if address.is_link_local or any(address in network for network in _METADATA):
            return "link-local and metadata addresses are never called"
        if address.is_unspecified or address.is_multicast:
            return "it is not the address of one host"
        is_public = address.is_global and not getattr(address, "is_site_local", False)
        if is_public or not self.exposed or any(address in network for network in self.allowed):
            return None
        return "a server that isn't bound to loopback calls private addresses only if --alert-allow lists them"

    def refusal_of_host(self, host: str) -> str | None:
        """As far as can be told without looking the name up."""
        try:
            return self.refusal(ip_address("127.0.0.1" if host.rstrip(".") == "localhost" else host))
        except ValueError:
            return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64 or (address in _IPV4_COMPATIBLE and int(address) > 1):
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or (address.teredo[1] if address.teredo else address)
