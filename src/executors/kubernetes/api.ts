// Requests to the API server, which wait out its outages. The client library gives the credentials. Its generated
// calls are not used: they drop fields that they do not know from a user's pod, and connect anew each time.
import { once } from 'node:events';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { Agent, request, type RequestOptions } from 'node:https';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig, V1Status } from '@kubernetes/client-node';
import { parsedJson } from '../../lib/plain.ts';
import { messageOf } from '../../model/errors.ts';

/** The API server gives up on a request after a minute, so none takes effect later than this. */
export const LONGEST_REQUEST = 70_000;
/** For so long after an outage, a server may not have read its roles and accounts yet. */
const WARM_UP = 60_000;

/** The pauses between tries, in milliseconds. */
export function* pauses(most = 10_000): Generator<number, never> {
  for (let pause = 100; ; pause = Math.min(2 * pause, most)) yield pause * (1 + Math.random() / 4);
}

/** The server's answer to a request that it did not carry out. */
export class Refusal extends Error {
  readonly code: number;
  readonly reason?: string;
  readonly retryAfter: number;

  constructor({ code = 0, reason, message }: V1Status, retryAfter = 0) {
    super(message || `status ${code}`);
    this.code = code;
    this.reason = reason;
    this.retryAfter = retryAfter;
  }

  get isForLackOfRights(): boolean {
    return this.code === 401 || (this.code === 403 && /\bcannot \w+ resource\b/.test(this.message));
  }
}

export interface Sending {
  readonly method?: 'GET' | 'POST' | 'DELETE';
  readonly body?: object;
  readonly signal?: AbortSignal;
}

export class Api {
  readonly server: string;
  /** The context's, or the pod's own. */
  readonly namespace: string;
  readonly #config: KubeConfig;
  readonly #warn: (message: string) => void;
  readonly #agent = new Agent({ keepAlive: true, keepAliveMsecs: 30_000 });
  #hasAnswered = false;
  #lastOutage = -Infinity;

  constructor(config: KubeConfig, warn: (message: string) => void) {
    this.#config = config;
    this.#warn = warn;
    this.server = config.getCurrentCluster()!.server.replace(/\/$/, '');
    this.namespace = config.getContextObject(config.currentContext)?.namespace?.trim() || 'default';
  }

  /** It may be sent more than once. */
  call<Result>(path: string, sending: Sending = {}): Promise<Result> {
    const send = async (): Promise<Result> =>
      (await json(await this.#send(path, sending))) as Result;
    return this.#insisting(send, sending.signal);
  }

  /** Undefined if there is no such thing. */
  find<Result>(path: string, sending?: Sending): Promise<Result | undefined> {
    return this.call<Result>(path, sending).catch((error: unknown) => {
      if (error instanceof Refusal && error.code === 404) return undefined;
      throw error;
    });
  }

  /** A watch or a log. Status 500 is final here, since it is how the server says that a node does not answer. */
  stream(path: string, signal: AbortSignal): Promise<IncomingMessage> {
    return this.#insisting(() => this.#send(path, { signal }), signal, 500);
  }

  close(): void {
    this.#agent.destroy();
  }

  async #insisting<Result>(
    send: () => Promise<Result>,
    signal?: AbortSignal,
    final?: number,
  ): Promise<Result> {
    for (const waits = pauses(); ;) {
      try {
        return await send();
      } catch (error) {
        const refusal = error instanceof Refusal ? error : undefined;
        // A server that has never answered is more likely the wrong one than down.
        if (signal?.aborted || !this.#hasAnswered) throw error;
        if (refusal && (refusal.code === final || !this.#mayPass(refusal))) throw error;
        if (!refusal || refusal.code > 500) this.#lastOutage = Date.now();
        const pause = waits.next().value;
        if (pause > 1000)
          this.#warn(
            `waiting for Kubernetes at ${this.server}: ${refusal ? `status ${refusal.code}, ` : ''}${messageOf(error)}`,
          );
        await sleep(Math.max(pause, refusal?.retryAfter ?? 0), undefined, { signal });
      }
    }
  }

  /** A `Conflict` is between two requests that both count against a quota. */
  #mayPass({ code, reason, isForLackOfRights }: Refusal): boolean {
    if (isForLackOfRights) return Date.now() - this.#lastOutage < WARM_UP;
    return code === 429 || code >= 500 || reason === 'Conflict';
  }

  async #send(path: string, { method = 'GET', body, signal }: Sending): Promise<IncomingMessage> {
    const content = body ? JSON.stringify(body) : '';
    const headers = {
      'user-agent': 'allot',
      'content-type': 'application/json',
      'content-length': Buffer.byteLength(content),
    };
    const options: RequestOptions = { method, headers, signal };
    await this.#config.applyToHTTPSOptions(options);
    const isSecure = this.server.startsWith('https:');
    if (isSecure && !this.#config.getCurrentCluster()!.proxyUrl) options.agent = this.#agent;

    const sent = (isSecure ? request : plainRequest)(this.server + path, options);
    const timer = setTimeout(() => sent.destroy(new Error('it did not answer')), LONGEST_REQUEST);
    // A later error reaches whoever reads the response.
    sent.on('error', () => {}).end(content);
    const [response] = (await once(sent, 'response').finally(() => clearTimeout(timer))) as [
      IncomingMessage,
    ];
    // Only so is a connection found dead on which nothing is due.
    response.socket.setKeepAlive(true, 30_000);
    this.#hasAnswered = true;
    const code = response.statusCode!;
    if (code < 300) return response;
    const said = await text(response);
    const status = (parsedJson(said) ?? { message: said.trim().slice(0, 200) }) as object;
    throw new Refusal({ ...status, code }, 1000 * Number(response.headers['retry-after']) || 0);
  }
}
