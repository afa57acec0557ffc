// The requests: their address, headers and limits on length.
import { z } from 'zod';

const endpoint = z
  .string()
  .refine(
    (url) => /^https?:\/\//.test(url) && URL.canParse(url),
    'must be a URL such as https://tower.example.org/api.',
  )
  .refine((url) => !/\/\/[^/]*@/.test(url), 'must not hold a user or password.');
const accessToken = z
  .string({ error: 'must be text.' })
  .trim()
  .regex(/^[!-~]+$/, 'must be a token, with no space in it.');
const workspaceId = z
  .union([z.int(), z.string()])
  .refine((id) => /^\d+$/.test(String(id)), "must be the workspace's number, not its name.");

export const connectionOptions = {
  endpoint: endpoint.optional(),
  accessToken: accessToken.optional(),
  refreshToken: accessToken.optional(),
  workspaceId: workspaceId.optional(),
};

type ClientOptions = z.output<z.ZodObject<typeof connectionOptions>>;

function variable<T>(name: string, schema: z.ZodType<T>): T | undefined {
  const { data, error } = schema.optional().safeParse(process.env[name]?.trim() || undefined);
  if (error) throw new Error(`${name} ${error.issues[0]!.message}`);
  return data;
}

/** The most characters that the server stores, by field. Any other text gets 255. */
const LONGEST: Record<string, number> = {
  workdir: 512,
  queue: 100,
  nativeId: 100,
  projectName: 100,
  scriptName: 100,
  runName: 80,
  userName: 40,
  errorReport: Infinity,
};

const createdSchema = z.object({ workflowId: z.string().min(1) });
const begunSchema = z.object({ watchUrl: z.url().transform((url) => new URL(url).href) });

export class Client {
  /** It grows as tokens are refreshed. */
  readonly secrets: string[];
  readonly #endpoint: string;
  readonly #query: string;
  readonly #warn: (message: string) => void;
  #authorization: string;
  #refreshToken?: string;
  #workflowId?: string;

  constructor(options: ClientOptions, warn: (message: string) => void) {
    const token = options.accessToken ?? variable('TOWER_ACCESS_TOKEN', accessToken);
    if (!token)
      throw new Error('needs a token. Set TOWER_ACCESS_TOKEN, or the option accessToken.');
    const base = options.endpoint ?? variable('TOWER_API_ENDPOINT', endpoint);
    const workspace = options.workspaceId ?? variable('TOWER_WORKSPACE_ID', workspaceId);
    const basic = btoa(`@token:${token}`);
    this.#refreshToken = options.refreshToken ?? variable('TOWER_REFRESH_TOKEN', accessToken);
    this.secrets = [token, basic, ...(this.#refreshToken ? [this.#refreshToken] : [])];
    this.#endpoint = (base ?? 'https://api.cloud.seqera.io').replace(/\/+$/, '');
    this.#query = workspace === undefined ? '' : `?workspaceId=${workspace}`;
    this.#authorization = isBearer(token) ? `Bearer ${token}` : `Basic ${basic}`;
    this.#warn = warn;
  }

  /** Gets the workflow an id, unless it has one. Gives the response only if that is a refusal. */
  async create(identity: object, signal: AbortSignal): Promise<Response | undefined> {
    if (this.#workflowId) return undefined;
    const response = await this.#request('POST', 'create', identity, signal);
    if (!response.ok) return response;
    this.#workflowId = (await replyOf(response, createdSchema))?.workflowId;
    if (this.#workflowId) return undefined;
    throw new Error(`its answer has no workflowId: is ${this.#endpoint} the address of the API?`);
  }

  async begin(workflow: object, processNames: string[], signal: AbortSignal): Promise<Response> {
    const response = await this.put(
      'begin',
      { workflow, processNames, towerLaunch: false },
      signal,
    );
    const reply = response.ok ? await replyOf(response, begunSchema) : undefined;
    if (reply) console.error(`Watch this run at ${reply.watchUrl}`);
    return response;
  }

  put(
    call: 'begin' | 'progress' | 'heartbeat' | 'complete',
    body: { workflow?: object; [field: string]: unknown },
    signal: AbortSignal,
  ): Promise<Response> {
    const id = this.#workflowId!;
    const workflow = body.workflow && { ...body.workflow, id };
    return this.#request('PUT', `${encodeURIComponent(id)}/${call}`, { ...body, workflow }, signal);
  }

  async #request(
    method: string,
    path: string,
    body: object,
    signal: AbortSignal,
  ): Promise<Response> {
    const response = await this.#fetch(method, path, body, signal);
    if (response.status !== 401 || !this.#refreshToken) return response;
    await response.body?.cancel();
    return (await this.#refresh(signal)) ?? this.#fetch(method, path, body, signal);
  }

  /** Trades the refresh token for a new pair, which come as cookies. Gives a response only on failure. */
  async #refresh(signal: AbortSignal): Promise<Response | undefined> {
    const response = await fetch(`${this.#endpoint}/oauth/access_token`, {
      method: 'POST',
      headers: { 'user-agent': 'allot' },
      body: new URLSearchParams({
        grant_type: 'refresh_token',
        refresh_token: this.#refreshToken!,
      }),
      redirect: 'manual',
      signal,
    });
    if (response.status === 429 || response.status >= 500) return response;
    await response.body?.cancel();
    const [token, next] = ['JWT', 'JWT_REFRESH_TOKEN'].map((name) => cookieOf(response, name));
    if (!response.ok || !token) return new Response(null, { status: 401 });
    this.#authorization = `Bearer ${token}`;
    this.#refreshToken = next ?? this.#refreshToken;
    this.secrets.push(token, this.#refreshToken!);
    return undefined;
  }

  #fetch(method: string, path: string, body: object, signal: AbortSignal): Promise<Response> {
    return fetch(`${this.#endpoint}/trace/${path}${this.#query}`, {
      method,
      headers: {
        authorization: this.#authorization,
        'content-type': 'application/json; charset=utf-8',
        'user-agent': 'allot',
      },
      body: JSON.stringify({ ...body, instant: Date.now() }, (key, value) => this.#cut(key, value)),
      // The token goes to the endpoint that was named, and to no other.
      redirect: 'manual',
      signal,
    });
  }

  #cut(field: string, value: unknown): unknown {
    const longest = LONGEST[field] ?? 255;
    if (typeof value !== 'string' || value.length <= longest) return value;
    if (/^[a-z]+$/i.test(field) && !field.endsWith('Label'))
      this.#warn(`a ${field} was cut to the ${longest} characters that the server takes.`);
    return value.slice(0, longest).replace(/[\uD800-\uDBFF]$/, '');
  }
}

/** A JWT, or one of the platform's own tokens: JSON, a dot and a signature, in base64. */
function isBearer(token: string): boolean {
  return (
    token.split('.').length === 3 || /^\{.*\}\./s.test(Buffer.from(token, 'base64').toString())
  );
}

function cookieOf({ headers }: Response, name: string): string | undefined {
  const cookie = headers.getSetCookie().find((one) => one.startsWith(`${name}=`));
  return cookie?.slice(name.length + 1).split(';')[0] || undefined;
}

async function replyOf<T>(response: Response, schema: z.ZodType<T>): Promise<T | undefined> {
  return schema.safeParse(await response.json().catch(() => undefined)).data;
}
