// This machine's GPUs, and the names by which a command is given them.
import { spawnSync } from 'node:child_process';

/** A GPU, or a slice of one that MIG has cut up. */
export interface Device {
  /** What `CUDA_VISIBLE_DEVICES` calls it. */
  readonly id: string;
  readonly uuid: string;
  readonly model?: string;
  readonly mebibytes?: number;
}

let listed: Device[] | undefined;
/** The index and the UUID of each GPU that was listed, whether or not it is cut into slices. */
let boards: string[][] = [];

function nvidiaSmi(...args: string[]): string {
  const { status, stdout } = spawnSync('nvidia-smi', args, { encoding: 'utf8', timeout: 30_000 });
  return status === 0 ? stdout.trim() : '';
}

/** A GPU that is cut into slices can be used only through them, so they take its place. */
export function listDevices(): Device[] {
  const query = ['--query-gpu=index,uuid,memory.total,name', '--format=csv,noheader,nounits'];
  const lines = nvidiaSmi(...query)
    .split('\n')
    .filter(Boolean);
  const listings = lines.length > 0 ? nvidiaSmi('-L').split(/^(?=GPU )/m) : [];
  boards = lines.map((line) => line.split(',', 2).map((cell) => cell.trim()));
  return (listed = lines.flatMap((line) => {
    const [id = '', uuid = '', mebibytes, model] = line.split(',').map((cell) => cell.trim());
    const listing = listings.find((text) => text.startsWith(`GPU ${id}:`)) ?? '';
    const slices = Array.from(
      listing.matchAll(/^\s+MIG \S*?(\d+)gb.*UUID: ([^)]+)\)/gm),
      ([, gigabytes, name]) => ({ id: name!, uuid: name!, model, mebibytes: 1024 * +gigabytes! }),
    );
    return slices.length > 0 ? slices : { id, uuid, model, mebibytes: Number(mebibytes) };
  }));
}

/** The devices that this process was confined to, if it was. As CUDA does, it stops at the first that is invalid. */
export function inheritedDevices(): string[] | undefined {
  const devices = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((device) => device.trim());
  const end =
    devices?.findIndex((device, at) => !isValid(device) || devices.indexOf(device) < at) ?? -1;
  return end < 0 ? devices : devices!.slice(0, end);
}

/** Where no GPU was listed, any index or UUID may be one. */
function isValid(device: string): boolean {
  if (!/^(\d+$|GPU-|MIG-)/.test(device)) return false;
  if (boards.length === 0 || device.startsWith('MIG-')) return true;
  return boards.some(([index, uuid]) => index === device || uuid?.startsWith(device));
}

/**
 * A node's gpu N is the Nth inherited device, and one beyond those is not handed out. With none
 * inherited, it is the Nth that `listDevices` found; and for a described cluster, device N.
 */
export function visibleDevices(ids: readonly string[]): string[] {
  const inherited = inheritedDevices();
  return ids.flatMap((id) => (inherited ? (inherited[+id] ?? []) : (listed?.[+id]?.id ?? id)));
}
