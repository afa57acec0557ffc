import { createDelivery, importPeers } from 'allot';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

const pass = (time) => vi.advanceTimersByTimeAsync(time);
const reply = (status, headers = {}) => new Response(null, { status, headers });
const never = () => new Promise(() => {});

/** `answer` gets the number of the call, from 1, and its batch. */
function deliveryWith(answer = (_call, _batch): unknown => {}, options = {}, context = {}) {
  const [sent, warnings] = [[], []];
  const send = async (batch) => answer(sent.push({ batch, at: Date.now() }), batch);
  const delivery = createDelivery(
    { send, ...options },
    { warn: (message) => warnings.push(message), simulated: false, ...context },
  );
  const close = async () => {
    const start = Date.now();
    const closed = delivery.close().then(
      () => ({ took: Date.now() - start }),
      ({ message }) => ({ took: Date.now() - start, message }),
    );
    await pass(60_000);
    return closed;
  };
  return { delivery, sent, warnings, close };
}

test('a batch goes when it is full, after a second, or at the close', async () => {
  const { delivery, sent, close } = deliveryWith(undefined, { batchSize: 2 });
  expect([1, 2, 3].map((item) => delivery.add(item))).toEqual([undefined, undefined, undefined]);
  await pass(5000);
  void delivery.add(4);
  expect(await close()).toEqual({ took: 0 });
  expect(sent).toEqual([
    { batch: [1, 2], at: 0 },
    { batch: [3], at: 1000 },
    { batch: [4], at: 5000 },
  ]);
});

test('waits double up to 90 seconds, an outage is told once, and close tries again at once', async () => {
  let down = true;
  const { delivery, sent, warnings, close } = deliveryWith(() => reply(down ? 503 : 200));
  void delivery.add('a');
  await pass(3_600_000);
  for (let i = 1; i < sent.length; i++) {
    const share = (sent[i].at - sent[i - 1].at) / Math.min(350 * 2 ** (i - 1), 90_000);
    expect(Math.abs(share - 1)).toBeLessThan(0.26);
  }
  expect(sent.length).toBeGreaterThan(30);
  expect(warnings).toEqual(['the endpoint is failing (HTTP 503). Records are kept for it.']);
  down = false;
  expect(await close()).toEqual({ took: 0 });
});

test.each(['7', new Date(7000).toUTCString()])(
  'Retry-After: %s is honoured, even by close',
  async (header) => {
    const { delivery, sent, close } = deliveryWith(
      (call) => call === 1 && reply(429, { 'retry-after': header }),
      { batchSize: 1 },
    );
    void delivery.add('a');
    await pass(1);
    await close();
    expect(sent.map(({ at }) => at)).toEqual([0, 7000]);
  },
);

test('close takes at most 10 seconds, even if a call ignores its signal', async () => {
  const { delivery, close } = deliveryWith((call) => call > 1 && never(), { batchSize: 2 });
  for (const item of 'abcde') void delivery.add(item);
  expect(await close()).toEqual({
    took: 10_000,
    message: expect.stringMatching(/^3 of 5 records did not arrive \(it did not answer\)/),
  });
});

test('a call that hangs is made again after a minute', async () => {
  const { delivery, sent, close } = deliveryWith((call) => call === 1 && never());
  void delivery.add('a');
  await pass(62_000);
  expect([sent.length, await close()]).toEqual([2, { took: 0 }]);
});

test.each([
  [400, 1],
  [500, 10],
])(
  'a batch that always gets %i is tried %i times, and holds up no other',
  async (status, tries) => {
    const { delivery, sent, close } = deliveryWith(
      (_, [item]) => reply(item === 'bad' ? status : 200),
      { batchSize: 1 },
    );
    for (const item of ['bad', 'good']) void delivery.add(item);
    await pass(600_000);
    expect(sent.map(({ batch }) => batch[0])).toEqual([...Array(tries).fill('bad'), 'good']);
    expect((await close()).message).toMatch(/^1 of 2 records did not arrive\./);
  },
);

test('only the newest update of a key is sent, and a full buffer drops updates before records', async () => {
  const { delivery, sent, warnings, close } = deliveryWith(undefined, { buffer: 3 });
  delivery.update('a waits', 'a');
  delivery.update('a runs', 'a');
  delivery.update('b runs', 'b');
  void delivery.add('b ended', 'b');
  await pass(1000);
  delivery.update('c waits', 'c');
  for (const item of 'wxyz') void delivery.add(item);
  expect((await close()).message).toMatch(/^1 of 5 records/);
  expect(sent.map(({ batch }) => batch)).toEqual([
    ['b ended', 'a runs'],
    ['w', 'x', 'y'],
  ]);
  expect(warnings).toEqual(['the endpoint is too far behind, so records are being left out.']);
});

test.each([
  ['slow', () => new Promise((resolve) => setTimeout(resolve, 8000)), undefined],
  ['hanging', never, '50 of 50 records did not arrive (it did not answer).'],
])('a backfill keeps pace with a %s endpoint, and ends', async (_, answer, message) => {
  const { delivery, close } = deliveryWith(answer, { batchSize: 2, buffer: 4 }, { backfill: true });
  const added = (async () => {
    for (let i = 0; i < 25; i++) await Promise.all([delivery.add(i), delivery.add(-i)]);
  })();
  await pass(200_000);
  await added;
  expect((await close()).message).toBe(message);
});

test('when simulated, nothing is called', async () => {
  const open = vi.fn();
  const { delivery, sent, close } = deliveryWith(undefined, { open }, { simulated: true });
  void delivery.add('a');
  await close();
  expect([sent, open.mock.calls]).toEqual([[], []]);
});

test('a missing peer gives the install command', async () => {
  vi.useRealTimers();
  const name = 'not-installed-anywhere';
  await expect(importPeers(() => import(name), name, 'other@2')).rejects.toThrow(
    `Run: npm install ${name} other@2`,
  );
});
