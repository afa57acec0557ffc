// Stands in for a container runtime. A command is process 1 in namespaces of its own. Whatever its image,
// it sees this machine's programs, its volumes, and nothing else. There are no cgroups: memory is polled.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';

const SYSTEM = ['/usr', '/etc', '/bin', '/sbin', '/lib', '/lib64'].filter(fs.existsSync);
const DEVICES = ['null', 'zero', 'urandom'].map((name) => `/dev/${name}`);
const STREAMS = { fd: '', stdin: '/0', stdout: '/1', stderr: '/2' };
const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
/** A runtime logs a longer line in pieces. */
const LONGEST_ENTRY = 16 * 1024;

/** `cat` gives the command pipes, as a runtime does. Node's are sockets, which `/dev/stdout` cannot open. */
const ENTER = 'mount -n -a -T "$0/fstab" && exec setsid chroot "$0/root" env -i "$@"';
const OUTSIDE = `set -o pipefail; { unshare -rmpf --kill-child sh -c '${ENTER}' "$0" "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat`;

function orNothing(read) {
  try {
    return read();
  } catch {
    return '';
  }
}

/** Makes the mount points, and gives the table of mounts. */
function layOut(root, mounts) {
  const escaped = (path) => path.replaceAll(' ', '\\040');
  for (const folder of ['proc', 'dev/shm', 'tmp'])
    fs.mkdirSync(join(root, folder), { recursive: true });
  for (const [name, fd] of Object.entries(STREAMS))
    fs.symlinkSync(`/proc/self/fd${fd}`, join(root, 'dev', name));
  const lines = [`proc ${escaped(root)}/proc proc defaults`];
  for (const [from, to] of [...[...SYSTEM, ...DEVICES].map((path) => [path, path]), ...mounts]) {
    const [point, stats] = [join(root, to), fs.lstatSync(from)];
    fs.mkdirSync(stats.isDirectory() ? point : dirname(point), { recursive: true });
    if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), point);
    else lines.push(`${escaped(from)} ${escaped(point)} none rbind`);
    if (!stats.isDirectory() && !stats.isSymbolicLink()) fs.writeFileSync(point, '');
  }
  return `${lines.join('\n')}\n`;
}

let lastStamp = 0n;
/** RFC 3339 with nine decimals. The lines of one write share a stamp, as they may under a coarse clock. */
function stamp() {
  const now = BigInt(Date.now()) * 1_000_000n;
  lastStamp = now > lastStamp ? now : lastStamp + 1n;
  const second = new Date(Number(lastStamp / 1_000_000n)).toISOString().slice(0, 20);
  return `${second}${String(lastStamp % 1_000_000_000n).padStart(9, '0')}Z`;
}

/** Emits `log` for each new entry of `log`, and for its end. */
export class Container extends EventEmitter {
  /** Entries of `{ time, bytes }`, from both streams. */
  log = [];
  isRunning = true;
  #child;
  #isOutOfMemory = false;

  /** `mounts` are pairs of a path here and a path within. */
  constructor(dir, { argv, env, workingDir = '/', mounts, memory }) {
    super();
    fs.writeFileSync(join(dir, 'fstab'), layOut(join(dir, 'root'), mounts));
    fs.mkdirSync(join(dir, 'root', workingDir), { recursive: true });
    const variables = Object.entries({ PATH, HOME: '/tmp', ...env }).map((pair) => pair.join('='));
    this.#child = spawn('bash', ['-c', OUTSIDE, dir, '-C', workingDir, ...variables, ...argv], {
      env: { PATH },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const stream of [this.#child.stdout, this.#child.stderr]) this.#record(stream);
    const poll = memory && setInterval(() => this.#enforce(memory), 50);
    this.ended = once(this.#child, 'close').then(([code, signal]) => {
      clearInterval(poll);
      this.isRunning = false;
      this.emit('log');
      if (this.#isOutOfMemory) return { exitCode: 137, reason: 'OOMKilled' };
      const exitCode = this.wasKilled ? 137 : (code ?? 128 + constants.signals[signal]);
      return { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error' };
    });
  }

  /** Only process 1 is signalled. All the others die with it. */
  signal(name) {
    if (!this.isRunning) return;
    const pid = this.#init();
    if (!pid) return void setTimeout(() => this.signal(name), 20);
    this.wasKilled ||= name === 'SIGKILL';
    orNothing(() => process.kill(pid, name));
  }

  /** The first descendant that has entered the container. */
  #init(pid = this.#child.pid) {
    const status = orNothing(() => fs.readFileSync(`/proc/${pid}/status`, 'utf8'));
    if (/^NSsid:.*\t\d+\t1$|^NSsid:\t\d+\t1$/m.test(status)) return pid;
    const children = orNothing(() => fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));
    return (children.match(/\d+/g) ?? []).map((child) => this.#init(Number(child))).find(Boolean);
  }

  #enforce(limit) {
    const proc = `/proc/${(this.pid ??= this.#init())}/root/proc`;
    if (!orNothing(() => fs.readlinkSync(dirname(proc)).endsWith('/root'))) return;
    const held = [...orNothing(() => fs.readdirSync(proc))]
      .filter(Number)
      .map((pid) => orNothing(() => fs.readFileSync(`${proc}/${pid}/status`, 'utf8')))
      .reduce((sum, status) => sum + 1024 * (/^RssAnon:\s*(\d+)/m.exec(status)?.[1] ?? 0), 0);
    if (held <= limit) return;
    // Under cgroups v2 the kubelet has the kernel kill all of a container's processes together.
    this.#isOutOfMemory = true;
    this.signal('SIGKILL');
  }

  #record(stream) {
    let rest = Buffer.alloc(0);
    const add = (length, time) => {
      this.log.push({ time, bytes: rest.subarray(0, length) });
      rest = rest.subarray(length);
    };
    stream.on('data', (chunk) => {
      rest = Buffer.concat([rest, chunk]);
      for (const time = stamp(); rest.includes(10) || rest.length >= LONGEST_ENTRY;)
        add(Math.min(rest.indexOf(10) + 1 || Infinity, LONGEST_ENTRY), time);
      this.emit('log');
    });
    stream.on('end', () => rest.length > 0 && add(rest.length, stamp()));
  }
}
