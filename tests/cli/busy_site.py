"""The interference of a busy observatory, for any band."""

import numpy as np


def add_busy_site(rng, data, mhz, tsamp):
    """Adds sparks, a radar, aircraft, phones, satellites and the mains to unit noise of [time][channel].

    Each has its place as a share of the band, which is that of an L-band receiver of 1000 to 1500 MHz.
    """
    seconds, times = len(data) * tsamp, np.arange(len(data)) * tsamp
    places = 1000 + 500 * (mhz - mhz.min()) / np.ptp(mhz)

    def channels(low, high):
        inside = np.flatnonzero((places >= low) & (places < high))
        return slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)

    def blip(time, length, band, power):
        first = int(time / tsamp)
        data[first : first + max(1, int(length / tsamp)), band] += power

    def moments(per_second):
        return rng.uniform(0, seconds, rng.poisson(per_second * seconds))

    for time in moments(1):
        low = rng.uniform(1000, 1250)
        blip(time, rng.uniform(5e-4, 3e-3), channels(low, low + rng.uniform(50, 250)), 10 ** rng.random())
    pings = np.arange(0, seconds - tsamp, 1 / 341)
    away = (pings + rng.uniform(0, 12)) % 12 - 5
    beam = 80 * np.exp(-0.5 * (away / 0.05) ** 2) + 3 * np.exp(-0.5 * (away / 0.6) ** 2)
    for low in (1255, 1290):
        data[(pings / tsamp).astype(int), channels(low, low + 4)] += beam[:, None].astype("f4")
    aircraft = [channels(low, low + 2) for low in range(1025, 1150, 7)]
    for time in moments(200):
        blip(time, 0, aircraft[rng.integers(len(aircraft))], 10 ** rng.uniform(0.5, 1.7))
    phones = [channels(low, low + 20) for low in (1100, 1200, 1430)]
    for time in moments(6):
        blip(time, rng.uniform(1e-3, 1e-2), phones[rng.integers(3)], 10 ** rng.random())
    waves = [8 * np.sin(2 * np.pi * times / rng.uniform(5, 12) + rng.uniform(0, 6)) ** 4 for _ in range(3)]
    spectra = [np.sinc((places - centre) / 12) ** 2 for centre in (1176, 1227, 1268)]
    waves.append(0.15 * np.sin(2 * np.pi * 50 * times))
    spectra.append(np.linspace(0.5, 1.5, len(mhz)))
    data += np.array(waves, "f4").T @ np.array(spectra, "f4")
    for time in moments(0.25):
        for spark in time + np.arange(30) * 0.01:
            blip(spark, 0, slice(None), 10 ** rng.uniform(-0.7, 0.3) * (places / 1000) ** -8)
