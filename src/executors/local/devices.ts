/** The devices that this process was confined to, if it was. CUDA stops at the first `-1`. */
export function inheritedDevices(): string[] | undefined {
  const devices = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((device) => device.trim());
  const end = devices?.findIndex((device) => /^(|-\d+|NoDevFiles)$/.test(device)) ?? -1;
  return end < 0 ? devices : devices!.slice(0, end);
}

/** A node's gpu N is the Nth inherited device. One beyond them is not handed out. */
export function visibleDevices(ids: readonly string[]): string[] {
  const inherited = inheritedDevices();
  return inherited ? ids.flatMap((id) => inherited[Number(id)] ?? []) : [...ids];
}
