"""Makes SPEAD packets with spead2, and sends them."""

import socket

import numpy as np
import spead2
import spead2.send
from program import wait_for

CHANNELS, HEAP_CHANNELS, HEAP_SPECTRA, STEP = 256, 16, 512, 512_000
SUB_BANDS = CHANNELS // HEAP_CHANNELS


class Heaps:
    """Makes heaps with spead2, as MeerKAT's beamformer lays them out."""

    def __init__(
        self, ids=(0x1600, 0x5555, 0x4103, 0x5556), address_bits=48, channel_step=1, spectra=HEAP_SPECTRA
    ):
        self.group = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, address_bits, 0))
        for item, name in zip(ids[:3], ["timestamp", "beam", "channel"], strict=True):
            self.group.add_item(item, name, "", (), format=[("u", address_bits)])
        self.group.add_item(ids[3], "data", "", (spectra, HEAP_CHANNELS), dtype="u1")
        self.count = 0
        self.channel_step = channel_step

    def heap(self, timestamp, beam, sub_band, data, descriptors="none"):
        values = {
            "timestamp": timestamp,
            "beam": beam,
            "channel": sub_band * HEAP_CHANNELS * self.channel_step,
            "data": data.copy(),
        }
        for name, value in values.items():
            self.group[name].value = value
        return self.group.get_heap(descriptors=descriptors, data="all")

    def packets_of(self, heap, size=9000):
        self.count += 1
        return list(spead2.send.PacketGenerator(heap, self.count, size))

    def packets(self, samples, beam=0, start=0, size=9000):
        """A list of packets for each heap."""
        return [
            self.packets_of(self.heap(start + frame * STEP, beam, sub_band, samples[frame, sub_band]), size)
            for frame, sub_band in np.ndindex(samples.shape[:2])
        ]

    def stop(self):
        return self.packets_of(self.group.get_end())


class Wire:
    """Sends no more at a time than the smallest usual socket buffer holds."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.address = daemon.address("spead")
        self.sockets = {}

    def unread(self):
        with open("/proc/net/udp") as table:
            return sum(
                int(row.split()[4].split(":")[1], 16)
                for row in table
                if row.split()[1].endswith(f":{self.address[1]:04X}")
            )

    def send(self, packets, host="127.0.0.1", sender=0, careful=True):
        if (host, sender) not in self.sockets:
            self.sockets[host, sender] = socket.socket(type=socket.SOCK_DGRAM)
            self.sockets[host, sender].bind((host, 0))
        for number, packet in enumerate(packets):
            if careful and number % 8 == 0:
                wait_for(lambda: self.unread() < 50_000)
            self.sockets[host, sender].sendto(packet, self.address)
