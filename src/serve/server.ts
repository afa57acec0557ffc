import type { Readable, Writable } from 'node:stream';
import type { DriverHost } from '../host/host.ts';
import type { Cluster } from '../index.ts';
import type { Execution } from './execution.ts';
import { onLines } from './lines.ts';
import { methodsOf, type SetPolicy } from './methods.ts';
import type { Methods } from './protocol/bind.ts';
import { answering } from './json-rpc.ts';
import { Session } from './session.ts';

export interface Channel {
  readonly input: Readable;
  readonly output: Writable;
  /** Stops serving, as the end of input does. */
  readonly signal: AbortSignal;
  readonly warn: (message: string) => void;
}

export interface ServerOptions extends Channel {
  readonly host: DriverHost;
  readonly cluster: Cluster;
  readonly execution?: Execution;
  readonly setPolicy: SetPolicy;
}

interface Service {
  readonly methods: Methods;
  readonly isClosed: () => boolean;
  /** Called when serving stops, for whatever reason. It must end every call that waits. */
  readonly close: () => Promise<unknown>;
}

/** A client may send this much ahead before it reads, and then is made to wait. */
const MOST_UNREAD = 2 ** 24;

/** Serves a host until `close` or the end of input, then closes it and ends the output. */
export function serveHost({
  host,
  cluster,
  execution,
  setPolicy,
  ...channel
}: ServerOptions): Promise<void> {
  return serveLines(channel, (send) => {
    const notify = (method: string, params: object): void =>
      send({ jsonrpc: '2.0', method, params });
    const session = new Session(host, notify, execution);
    return {
      methods: methodsOf(host, cluster, session, setPolicy),
      isClosed: () => session.closed,
      close: () => session.close(channel.signal.aborted ? 'cancelled' : undefined),
    };
  });
}

/** Answers each line until the service is closed or the input ends. */
export async function serveLines(
  { input, output, signal, warn }: Channel,
  open: (send: (message: object) => void) => Service,
): Promise<void> {
  const write = (line: string | undefined): void => {
    if (!line || !output.writable) return;
    // The answers to one chunk of input go out in one write.
    if (!output.writableCorked) {
      output.cork();
      process.nextTick(() => output.uncork());
    }
    output.write(`${line}\n`);
    if (output.writableLength > MOST_UNREAD) input.pause();
  };
  const service = open((message) => write(JSON.stringify(message)));
  const answer = answering(service.methods, warn);
  const unanswered = new Set<Promise<unknown>>();

  await new Promise((stop) => {
    onLines(input, (line) => {
      const answered: Promise<unknown> = answer(line)
        .then(write)
        .then(() => {
          unanswered.delete(answered);
          if (service.isClosed()) stop(undefined);
        });
      unanswered.add(answered);
      if (service.isClosed()) stop(undefined);
    });
    input.on('end', stop).on('error', stop);
    output.on('drain', () => input.resume()).on('error', stop);
    signal.addEventListener('abort', stop);
  });

  input.destroy();
  try {
    await service.close();
  } finally {
    await Promise.all(unanswered);
    await new Promise((resolve) => output.end(resolve));
  }
}
