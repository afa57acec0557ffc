// The rules of docs/reference/queue.md, written as plainly as possible. It keeps no index and no cache, works
// everything out afresh for each question, and shares no code with allot.
//
// A node is { cores, memory, gpus }, and may have times at which it `joins` and `leaves`. A job is
// { name, at, runtime, lag, priority, preemptible, time, expectedTime, shortFirst, group, meters, nodes }
// and either `whole`, or { cores, memory, gpus } for each node. A plugin defers it until `notBefore`, and
// stops it after `stopAfter`. A place is a list of [part, amount], where a part is a core, a GPU, a
// node's memory or a meter.

const DAY = 86_400_000;

export class ReferenceQueue {
  /** Each start, as { name, time, nodes }. */
  starts = [];
  /** The moments at which a job waited, but was not first or had preempted. */
  unpromised = [];
  /** How often each rule decided something, so that a test can tell that it was put to use. */
  used = {
    passed: 0,
    promise: 0,
    share: 0,
    places: 0,
    devices: 0,
    preemption: 0,
    distrust: 0,
    deferral: 0,
    together: 0,
    stop: 0,
    loss: 0,
    unschedulable: 0,
  };

  #now = 0;
  #events = [];
  #waiting = [];
  #unschedulable = [];
  #deferred = [];
  #running = [];
  #drained = new Set();
  #absent = new Set();
  #starts = 0;
  #cluster;
  #limits;

  /** `limits` are the overtakings `before` a job reserves, and those `between` its doublings. */
  constructor(nodes, limits) {
    const parts = (node, type, count, size) =>
      Array.from({ length: count }, (_, i) => ({ node, type, size, id: `${node}/${type}${i}` }));
    this.#limits = limits;
    for (const [node, { joins, leaves }] of nodes.entries()) {
      if (joins) this.#absent.add(node);
      if (joins) this.#at(joins, () => void this.#absent.delete(node));
      if (leaves) this.#at(leaves, () => this.#remove(node));
    }
    this.#cluster = {
      depth: 0,
      parts: nodes.flatMap(({ cores, memory, gpus }, node) => [
        ...parts(node, 'cores', cores, 1),
        ...parts(node, 'memory', 1, memory),
        ...parts(node, 'gpus', gpus, 1),
      ]),
    };
  }

  /** Holds a group from the start until it is released. Returns it, or undefined if it does not fit. */
  holdGroup(job) {
    const place = this.#find({ ...job, tree: this.#cluster }, this.#taken());
    if (!place) return undefined;
    const holder = { job: { ...job, time: undefined }, place };
    this.#running.push(holder);
    const parts = place.filter(([part]) => part.type).map(([part, size]) => ({ ...part, size }));
    return { depth: 1, parts, holder };
  }

  run(jobs, drains) {
    for (const job of jobs) {
      job.tree = job.group ?? this.#cluster;
      if (job.group) job.group.jobsLeft = (job.group.jobsLeft ?? 0) + 1;
      this.#at(job.at, () => this.#submit(job));
    }
    for (const { node, from, to } of drains) {
      this.#at(from, () => this.#drained.add(node));
      this.#at(to, () => this.#drained.delete(node));
    }
    while (this.#events.length > 0) {
      const { time, act } = this.#events.sort((a, b) => a.time - b.time).shift();
      this.#now = time;
      if (act() !== false) this.#pass();
    }
  }

  #at(time, act) {
    const event = { time, act };
    this.#events.push(event);
    return () => (this.#events = this.#events.filter((other) => other !== event));
  }

  #submit(job) {
    this.#sort([{ job, overtaken: {}, earliestPromise: Infinity }]);
  }

  /** A job that would not fit even if nothing ran stands outside the queue. */
  #sort(newcomers = []) {
    const [first] = this.#waiting;
    const all = [...this.#waiting, ...this.#unschedulable, ...newcomers].sort(
      (a, b) => byPriority(a, b) || a.job.at + handicapOf(a.job) - (b.job.at + handicapOf(b.job)),
    );
    this.#waiting = all.filter(({ job }) => this.#find(job, []));
    this.#unschedulable = all.filter((waiter) => !this.#waiting.includes(waiter));
    for (const waiter of this.#unschedulable) waiter.claim = undefined;
    this.used.unschedulable += this.#unschedulable.length > 0;
    if (first && first !== this.#waiting[0])
      this.unpromised.push({ name: first.job.name, time: this.#now });
  }

  /** What ran on it fails, and is not tried again. */
  #remove(node) {
    this.#absent.add(node);
    const lost = this.#running.filter(({ place }) => place.some(([part]) => part.node === node));
    for (const run of lost) {
      run.isStopping = true;
      run.callOff();
      this.used.loss++;
    }
    for (const run of lost) {
      this.#pass();
      this.#release(run);
      if (!run.isPreempted) continue;
      this.#pass();
      this.#submit(run.job);
    }
  }

  /** Takes a waiter out of the queue until its time has come, if it has not. */
  #defers(waiter) {
    const { job } = waiter;
    if (!(this.#now < job.notBefore)) return false;
    this.#waiting = this.#waiting.filter((other) => other !== waiter);
    this.unpromised.push({ name: job.name, time: this.#now });
    this.#deferred.push(job);
    this.#at(job.notBefore, () => {
      // All whose time has come are back in the queue before any of them has a turn.
      const due = this.#deferred.filter(({ notBefore }) => notBefore <= this.#now);
      this.#deferred = this.#deferred.filter((other) => !due.includes(other));
      for (const other of due) this.#submit(other);
      this.used.together += due.length > 1;
      return due.length > 0;
    });
    return ++this.used.deferral > 0;
  }

  // Order.

  #pass() {
    this.#sort();
    while (this.#step());
    for (const [at, { job, claim }] of this.#waiting.entries())
      if (at > 0 || claim) this.unpromised.push({ name: job.name, time: this.#now });
  }

  #step() {
    const claimants = this.#waiting.filter(({ claim }) => claim);
    for (const waiter of claimants.sort((a, b) => a.claim.number - b.claim.number)) {
      const place = this.#find(waiter.job, this.#taken({ butClaimsOf: [waiter] }));
      if (place) return this.#start(waiter, place);
    }
    for (const [at, waiter] of claimants.entries()) {
      if (waiter.claim.victims.some((victim) => this.#running.includes(victim))) continue;
      const place = this.#find(waiter.job, this.#taken({ butClaimsOf: claimants.slice(at) }));
      if (place) return this.#start(waiter, place);
      waiter.claim = undefined;
      return true;
    }

    const [first] = this.#waiting;
    const place = first && !first.claim && this.#find(first.job, this.#taken());
    if (place) return this.#start(first, place);

    const candidates = this.#waiting
      .filter(({ claim }) => !claim)
      .sort((a, b) => byPriority(a, b) || handicapOf(a.job) - handicapOf(b.job));
    for (const waiter of candidates) {
      const taken = this.#taken();
      const room = this.#find(waiter.job, taken);
      const beside = room && this.#find(waiter.job, [...taken, ...this.#reserved(waiter, true)]);
      if (beside) return this.#start(waiter, beside);
      if (this.#preempt(waiter)) return true;
    }
    return false;
  }

  #start(waiter, place) {
    const { job } = waiter;
    const ahead = this.#waiting.slice(0, this.#waiting.indexOf(waiter));
    this.#waiting = this.#waiting.filter((other) => other !== waiter);
    const run = { job, place, start: this.#now, number: this.#starts++ };
    this.#running.push(run);
    if (ahead.length > 0) this.#countOvertakings(job, ahead);
    if (this.#defers(waiter)) return !this.#release(run);

    const nodes = [...new Set(place.flatMap(([{ node }]) => node ?? []))].sort((a, b) => a - b);
    this.starts.push({ name: job.name, time: this.#now, nodes });
    const isStopped = job.stopAfter < job.runtime;
    run.stoppedAt = isStopped ? this.#now + job.stopAfter : Infinity;
    run.callOff = this.#at(isStopped ? run.stoppedAt + job.lag : this.#now + job.runtime, () => {
      this.used.stop += isStopped;
      this.#release(run);
      if (job.group && --job.group.jobsLeft === 0)
        this.#at(this.#now + 1, () => this.#release(job.group.holder));
    });
    return true;
  }

  #release(run) {
    this.#running = this.#running.filter((other) => other !== run);
  }

  // Backfill.

  /** The earliest time at which the first waiter fits, with the place that it is promised. */
  #promise() {
    const [first] = this.#waiting;
    if (first.claim) return undefined;
    const trusts = !(this.#now > first.earliestPromise && this.#isImpatient(first));
    this.used.distrust += !trusts;
    const endOf = ({ job: { time = Infinity, expectedTime = Infinity }, start = 0 }) => {
      const forecast = start + Math.min(expectedTime, time);
      return Math.max(this.#now, trusts && forecast >= this.#now ? forecast : start + time);
    };
    for (const time of this.#running.map(endOf).sort((a, b) => a - b)) {
      const ended = this.#running.filter((run) => endOf(run) <= time);
      const vacated = ended.flatMap(({ place }) => place.map(([part]) => part));
      const place = this.#find(first.job, this.#taken({ but: ended }), vacated);
      if (place && time < Infinity) return { time, place, trusts };
    }
    return undefined;
  }

  /** What those ahead of a waiter keep from it. */
  #reserved(waiter, startsNow) {
    const { job } = waiter;
    const ahead = this.#waiting.slice(0, this.#waiting.indexOf(waiter));
    const promise = ahead.length > 0 && this.#promise();
    const reserved = [];
    if (promise) {
      const { time = Infinity, expectedTime = Infinity } = job;
      const end = this.#now + (promise.trusts ? Math.min(expectedTime, time) : time);
      if (!startsNow || end > promise.time) reserved.push(...promise.place);
      this.used[reserved.length > 0 ? 'promise' : 'passed']++;
    }

    const reserves = (other, what) =>
      other?.overtaken[what] >= this.#limits.before &&
      !other.claim &&
      !(promise && other === this.#waiting[0]);
    for (const meter in job.meters) {
      const other = ahead.find((one) => meter in one.job.meters);
      if (!reserves(other, meter) || (job.group && job.group !== other.job.group)) continue;
      reserved.push([meter, other.job.meters[meter]]);
      this.used.share++;
    }
    for (const other of firstOfEachForm(ahead, job.tree))
      if (reserves(other, 'tree')) reserved.push(...this.#placesOf(other));
    return reserved;
  }

  // Reservations, where time limits do not tell.

  #countOvertakings(job, ahead) {
    const [first] = ahead;
    first.earliestPromise = Math.min(first.earliestPromise, this.#promise()?.time ?? Infinity);
    const taken = this.#running.flatMap(({ place }) => place);
    const count = ({ overtaken }, what) => (overtaken[what] = (overtaken[what] ?? 0) + 1);
    for (const meter in job.meters) {
      const other = ahead.find((one) => meter in one.job.meters);
      if (other && !hasRoom(meter, other.job, taken)) count(other, meter);
    }
    for (const other of firstOfEachForm(ahead, job.tree)) {
      if (lacksMeter(other.job, taken)) continue;
      if (!this.#lacksGpus(other.job, taken) || job.gpus || job.whole) count(other, 'tree');
    }
  }

  #isImpatient({ overtaken }) {
    return Object.values(overtaken).some((count) => count >= this.#limits.before);
  }

  #placesOf({ job, overtaken }) {
    const taken = this.#taken();
    if (lacksMeter(job, taken)) return [];
    const { before, between } = this.#limits;
    const places = [];
    for (let left = 2 ** Math.floor((overtaken.tree - before) / between); left > 0; left--) {
      const place = this.#find({ ...job, meters: {} }, places);
      if (!place) break;
      places.push(...place);
    }
    const onlyGpus = this.#lacksGpus(job, taken);
    this.used[onlyGpus ? 'devices' : 'places']++;
    return places.filter(([{ type }]) => !onlyGpus || type === 'gpus');
  }

  #lacksGpus({ tree, nodes, gpus }, taken) {
    return gpus > 0 && !this.#find({ tree, nodes, gpus, meters: {} }, taken);
  }

  // Preemption.

  #preempt(waiter) {
    const { job } = waiter;
    const candidates = this.#running
      .filter((run) => run.job.preemptible && run.job.priority < job.priority)
      .sort(
        (a, b) =>
          !a.isStopping - !b.isStopping ||
          a.job.priority - b.job.priority ||
          b.start - a.start ||
          a.number - b.number,
      );
    if (candidates.length === 0) return false;
    const reserved = this.#reserved(waiter, false);
    const without = (but) => this.#find(job, [...this.#taken({ but }), ...reserved]);
    const enough = candidates.findIndex((_, at) => without(candidates.slice(0, at + 1)));
    if (enough < 0) return false;
    if (this.#defers(waiter)) return true;

    let victims = candidates.slice(0, enough + 1);
    for (const victim of victims.toReversed()) {
      const others = victims.filter((other) => other !== victim);
      if (without(others)) victims = others;
    }
    waiter.claim = { victims, place: without(victims), number: this.used.preemption++ };
    for (const victim of victims.filter(({ isStopping }) => !isStopping)) {
      victim.isStopping = true;
      if (victim.stoppedAt < this.#now) continue;
      victim.isPreempted = true;
      victim.callOff();
      // One that has not yet been handed to its executor stops at once.
      victim.callOff = this.#at(
        this.#now + (victim.start === this.#now ? 0 : victim.job.lag),
        () => {
          this.#release(victim);
          this.#pass();
          this.#submit(victim.job);
        },
      );
    }
    return true;
  }

  // Capacity.

  #taken({ but = [], butClaimsOf = [] } = {}) {
    return [
      ...this.#running.filter((run) => !but.includes(run)),
      ...this.#waiting.flatMap((waiter) => (!butClaimsOf.includes(waiter) && waiter.claim) || []),
    ].flatMap(({ place }) => place);
  }

  /** The first nodes that have room, and their first parts; those that are `vacated` before the rest. */
  #find(job, taken, vacated = []) {
    if (lacksMeter(job, taken)) return undefined;
    const { parts, depth } = job.tree;
    const free = new Map(parts.map((part) => [part, part.size]));
    for (const [part, amount] of taken) if (free.has(part)) free.set(part, free.get(part) - amount);
    const vacatedFirst = (items, isVacated) =>
      items.toSorted((a, b) => isVacated(b) - isVacated(a));

    const placeOn = (node) => {
      const own = parts.filter((part) => part.node === node);
      if (job.whole)
        return (
          own.every((part) => free.get(part) === part.size) && own.map((one) => [one, one.size])
        );
      const place = [];
      for (const type of ['cores', 'memory', 'gpus']) {
        let wanted = job[type] ?? 0;
        for (const part of vacatedFirst(own, (one) => vacated.includes(one))) {
          const amount = part.type === type ? Math.min(wanted, free.get(part)) : 0;
          if (amount <= 0) continue;
          place.push([part, amount]);
          wanted -= amount;
        }
        if (wanted > 0) return false;
      }
      return place;
    };
    const places = vacatedFirst([...new Set(parts.map(({ node }) => node))], (node) =>
      vacated.some((part) => part.node === node && parts.includes(part)),
    )
      .filter((node) => depth > 0 || !(this.#drained.has(node) || this.#absent.has(node)))
      .map(placeOn)
      .filter(Boolean);
    if (places.length < job.nodes) return undefined;
    return [...places.slice(0, job.nodes).flat(), ...Object.entries(job.meters)];
  }
}

function byPriority({ job: a }, { job: b }) {
  return b.tree.depth - a.tree.depth || b.priority - a.priority;
}

function handicapOf({ shortFirst, time = Infinity, expectedTime = Infinity }) {
  const duration = Math.min(time, expectedTime);
  return shortFirst ? 2 * (duration < Infinity ? duration : DAY) : 0;
}

function hasRoom(meter, job, taken) {
  const uses = taken.filter(([part]) => part === meter);
  return uses.reduce((sum, [, level]) => sum + level, job.meters[meter]) <= 100;
}

function lacksMeter(job, taken) {
  return Object.keys(job.meters).some((meter) => !hasRoom(meter, job, taken));
}

/** Jobs have one form if they differ only in their amounts. */
function firstOfEachForm(waiters, tree) {
  const formOf = ({ job }) => (job.whole ? 'whole' : `${job.memory > 0} ${job.gpus > 0}`);
  const inTree = waiters.filter(({ job }) => job.tree === tree);
  return inTree.filter((waiter) => inTree.find((one) => formOf(one) === formOf(waiter)) === waiter);
}
