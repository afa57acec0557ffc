import type { Readable, Writable } from 'node:stream';
import { createJSONRPCNotification } from 'json-rpc-2.0';
import type { Cluster, Host } from '../../index.ts';
import { onLines } from './lines.ts';
import { methodsOf } from './methods.ts';
import { answering } from './protocol.ts';
import { Session } from './session.ts';

export interface ServerOptions {
  readonly host: Host;
  readonly cluster: Cluster;
  readonly input: Readable;
  readonly output: Writable;
  /** Stops serving, as the end of input does. */
  readonly signal: AbortSignal;
  readonly warn: (message: string) => void;
}

/** A client may send this much ahead before it reads, and then is made to wait. */
const MOST_UNREAD = 2 ** 24;

/** Serves a host until `close` or the end of input, then closes it and ends the output. */
export async function serveHost(options: ServerOptions): Promise<void> {
  const { host, cluster, input, output, signal, warn } = options;
  const send = (message: object | null): void => {
    if (!message || !output.writable) return;
    // The answers to one chunk of input go out in one write.
    if (!output.writableCorked) {
      output.cork();
      process.nextTick(() => output.uncork());
    }
    output.write(`${JSON.stringify(message)}\n`);
    if (output.writableLength > MOST_UNREAD) input.pause();
  };
  const session = new Session(host, (attempt) =>
    send(createJSONRPCNotification('preempt', { attempt })),
  );
  const answer = answering(methodsOf(host, cluster, session), warn);
  const unanswered = new Set<Promise<unknown>>();

  await new Promise((stop) => {
    onLines(input, (line) => {
      const answered: Promise<unknown> = answer(line)
        .then(send)
        .then(() => unanswered.delete(answered));
      unanswered.add(answered);
      if (session.closed) stop(undefined);
    });
    input.on('end', stop).on('error', stop);
    output.on('drain', () => input.resume()).on('error', stop);
    signal.addEventListener('abort', stop);
  });

  input.destroy();
  try {
    await session.close(signal.aborted ? 'cancelled' : undefined);
  } finally {
    await Promise.all(unanswered);
    await new Promise((resolve) => output.end(resolve));
  }
}
