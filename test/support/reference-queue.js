// The rules of docs/reference/queue.md, written as plainly as possible. It keeps no index and no cache, works
// everything but the promises out afresh for each question, and shares no code with allot.
//
// A node is { cores, memory, gpus }, and may have times at which it `joins` and `leaves`. A job is
// { name, at, runtime, lag, priority, preemptible, time, expectedTime, shortFirst, group, meters, nodes }
// and either `whole`, or { cores, memory, gpus } for each node. A plugin defers it until `notBefore`, and
// stops it after `stopAfter`, or rejects it at its turn if it `isRejected`. Its `account` may have a quota. A place is a list of [part, amount], where a part is a core, a GPU, a
// node's memory or a meter.

const DAY = 86_400_000;

export class ReferenceQueue {
  /** Each start, as { name, time, nodes }. */
  starts = [];
  /** Each start that was promised, as { name, time, expectedStart }. */
  promises = [];
  /** The moments at which a job lost its promise because another went ahead of it, or a plugin deferred it. */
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
    deep: 0,
    earlier: 0,
    later: 0,
    downtime: 0,
    round: 0,
    rejection: 0,
    quota: 0,
    loan: 0,
    change: 0,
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
  #depth;
  #interval;
  #downtimes = [];
  /** The waiters that have a promise, in order, and how things stood when those were last reviewed. */
  #promised = [];
  #reviewed;
  /** Each run that has ended, with its `end`. */
  #ended = [];
  #isRoundSet = false;
  #policy = { accounts: {} };
  #demoted = new Set();

  /** `limits` are the overtakings `before` a job reserves, and those `between` its doublings. */
  constructor(nodes, limits, { depth = 1, interval = 0 } = {}) {
    const parts = (node, type, count, size) =>
      Array.from({ length: count }, (_, i) => ({ node, type, size, id: `${node}/${type}${i}` }));
    [this.#limits, this.#depth, this.#interval] = [limits, depth, interval];
    for (const [node, { joins, leaves }] of nodes.entries()) {
      if (joins) this.#absent.add(node);
      if (joins) this.#atChange(joins, () => this.#absent.delete(node));
      if (leaves) this.#atChange(leaves, () => this.#remove(node));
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

  /** Each policy is the options of the plugin `quota`, with only `cpus` and `tasks`, and the time `at` which it comes. */
  run(jobs, drains, policies = []) {
    for (const policy of policies)
      if (policy.at) this.#at(policy.at, () => this.#change(policy, jobs));
      else this.#change(policy, jobs);
    for (const job of jobs) {
      job.tree = job.group ?? this.#cluster;
      if (job.group) job.group.jobsLeft = (job.group.jobsLeft ?? 0) + 1;
      this.#at(job.at, () => this.#submit(job));
    }
    for (const { node, from, to, isPlanned } of drains) {
      if (isPlanned) this.#downtimes.push({ node, from, to });
      this.#atChange(from, () => isPlanned || this.#drained.add(node));
      this.#atChange(to, () => this.#drained.delete(node));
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

  #atChange(time, change) {
    this.#at(time, () => {
      this.#reviewed = undefined;
      change();
    });
  }

  #submit(job) {
    this.#sort([{ job, overtaken: {}, earliestPromise: Infinity }]);
  }

  // Quotas.

  /** Every job that has not started gets the new bounds. One that was deferred is asked about again. */
  #change(policy, jobs) {
    this.#policy = policy;
    this.#demote();
    this.#pass();
    for (const job of policy.borrow ? [] : jobs) {
      const quota = Object.entries(policy.accounts[job.account] ?? {});
      const bounds = Object.fromEntries(
        quota.map(([what, most]) => [`${what} ${job.account}`, most]),
      );
      const waiter = [...this.#waiting, ...this.#unschedulable].find((one) => one.job === job);
      if (waiter && JSON.stringify(bounds) !== JSON.stringify(job.bounds)) {
        const hadTurn = this.#waiting.includes(waiter);
        this.#leave(waiter);
        if (hadTurn) this.#waiting.push(waiter);
        waiter.claim = waiter.isAdmitted = undefined;
        this.unpromised.push({ name: job.name, time: this.#now });
        this.used.change++;
      }
      job.bounds = bounds;
      for (const [what] of quota)
        job.meters = { ...job.meters, [`${what} ${job.account}`]: amountOf(job, what) };
    }
    for (const job of this.#deferred.splice(0)) this.#submit(job);
    this.#demote();
  }

  /** A job counts from when the plugins admit it, which is early for one that preempts. */
  #demote() {
    const { accounts, borrow } = this.#policy;
    const waiters = [...this.#waiting, ...this.#unschedulable].filter((one) => one.isAdmitted);
    const isFull = (account) => {
      const own = [...this.#running, ...waiters].filter(({ job }) => job.account === account);
      return Object.entries(accounts[account]).some(([what, most]) => {
        const held = own.reduce((sum, { job }) => sum + amountOf(job, what), 0);
        return borrow ? held + held / own.length > most : held >= most;
      });
    };
    this.#demoted = new Set(Object.keys(accounts).filter(isFull));
    this.#waiting.sort(this.#byOrder);
  }

  #isDemoted({ job }) {
    return this.#demoted.has(job.account);
  }

  #byPriority = (a, b) =>
    b.job.tree.depth - a.job.tree.depth ||
    this.#isDemoted(a) - this.#isDemoted(b) ||
    b.job.priority - a.job.priority;

  #byOrder = (a, b) =>
    this.#byPriority(a, b) || a.job.at + handicapOf(a.job) - (b.job.at + handicapOf(b.job));

  /** A job that would not fit even if nothing ran stands outside the queue. */
  #sort(newcomers = []) {
    const all = [...this.#waiting, ...this.#unschedulable, ...newcomers].sort(this.#byOrder);
    this.#waiting = all.filter(({ job }) => this.#find(job, [], [], []));
    this.#unschedulable = all.filter((waiter) => !this.#waiting.includes(waiter));
    for (const waiter of this.#unschedulable) {
      this.#leave(waiter);
      waiter.claim = undefined;
    }
    this.used.unschedulable += this.#unschedulable.length > 0;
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

  /** Takes a waiter out of the queue until its time has come, if it has not; or for good, if it is rejected. */
  #defers(waiter) {
    const { job } = waiter;
    if (!(this.#now < job.notBefore) && !job.isRejected) return false;
    this.#leave(waiter);
    this.unpromised.push({ name: job.name, time: this.#now });
    if (job.isRejected) return ++this.used.rejection > 0;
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
    if (this.#mayPass || this.#isRoundSet || this.#waiting.length === 0) return;
    this.#isRoundSet = true;
    this.#at(Math.ceil(this.#now / this.#interval) * this.#interval, () => {
      this.#isRoundSet = false;
      this.used.round++;
    });
  }

  /** With an interval, jobs pass only when the clock is at a multiple of it. */
  get #mayPass() {
    return this.#interval === 0 || this.#now % this.#interval === 0;
  }

  #step() {
    const claimants = this.#waiting.filter(({ claim }) => claim);
    for (const waiter of claimants.sort((a, b) => a.claim.number - b.claim.number)) {
      const place = this.#placeNow(waiter, [], { butClaimsOf: [waiter] });
      if (place) return this.#start(waiter, place);
    }
    for (const [at, waiter] of claimants.entries()) {
      if (waiter.claim.victims.some((victim) => this.#running.includes(victim))) continue;
      const place = this.#placeNow(waiter, [], { butClaimsOf: claimants.slice(at) });
      if (place) return this.#start(waiter, place);
      waiter.claim = this.#reviewed = undefined;
      return true;
    }

    const [first] = this.#waiting;
    if (!first) return false;
    this.used.quota += this.#waiting.some((one) => one.job.bounds && this.#isDemoted(one));
    this.#plan();
    const others = (waiter) => this.#promised.filter((other) => other !== waiter);
    // With an interval, the promises of later jobs do not hold the first back.
    const place = !first.claim && this.#placeNow(first, this.#interval ? [] : others(first));
    if (place) return this.#start(first, place);

    const leadsItsTree = (waiter) =>
      waiter === this.#waiting.find(({ job }) => job.tree === waiter.job.tree);
    const candidates = this.#waiting
      .filter((waiter) => !waiter.claim && (this.#mayPass || leadsItsTree(waiter)))
      .sort((a, b) => this.#byPriority(a, b) || handicapOf(a.job) - handicapOf(b.job));
    for (const waiter of candidates) {
      const mayStart = !(waiter.promise?.time > this.#now) && this.#find(waiter.job, this.#taken());
      const beside =
        mayStart && this.#placeNow(waiter, others(waiter), { reserved: this.#reserved(waiter) });
      if (mayStart && others(waiter).length > 0) this.used[beside ? 'passed' : 'promise']++;
      if (beside) return this.#start(waiter, beside);
      if (this.#preempt(waiter)) return true;
    }
    return false;
  }

  /** The promises stand if a job leaves to start as they foresaw. */
  #leave(waiter, isForeseen = !waiter.promise && !waiter.claim) {
    this.#waiting = this.#waiting.filter((other) => other !== waiter);
    this.#promised = this.#promised.filter((other) => other !== waiter);
    waiter.promise = undefined;
    if (!isForeseen) this.#reviewed = undefined;
  }

  #start(waiter, place) {
    const { job } = waiter;
    const ahead = this.#waiting.slice(0, this.#waiting.indexOf(waiter));
    const isUnplanned = waiter.claim || (this.#interval > 0 && ahead.length === 0);
    this.#leave(waiter, !isUnplanned && !(waiter.promise?.time > this.#now));
    const run = { job, place, start: this.#now, number: this.#starts++ };
    this.#running.push(run);
    if (ahead.length > 0) this.#countOvertakings(job, ahead);
    if (this.#defers(waiter)) return !this.#release(run);
    this.#demote();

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
    this.#ended.push({ ...run, end: this.#now });
    this.#running = this.#running.filter((other) => other !== run);
    this.#demote();
    this.#reviewed = undefined;
  }

  // Backfill.

  /** Promises a start to the first so many waiters. After an end or a change, it reviews those that have one. */
  #plan() {
    const [reviewed, trusts] = [this.#reviewed, this.#trusts];
    this.used.distrust += !trusts;
    const hasOutlivedForecast = ({ job: { time = Infinity, expectedTime }, start }) =>
      expectedTime < time &&
      reviewed.time <= start + expectedTime &&
      start + expectedTime < this.#now;
    const isReview =
      reviewed?.trusts !== trusts ||
      (this.#interval > 0 && reviewed.time !== this.#now) ||
      this.#promised.some(({ promise }) => promise.time < this.#now) ||
      this.#running.some(hasOutlivedForecast);
    if (isReview) this.#reviewed = { trusts, time: this.#now };

    const moved = this.#promised.findIndex((one, at) => one !== this.#waiting[at] || one.claim);
    for (const { job } of moved < 0 ? [] : this.#promised.slice(moved))
      this.unpromised.push({ name: job.name, time: this.#now });
    if (moved >= 0) this.#keepPromises(moved);
    if (isReview && this.#interval > 0) this.#keepPromises(0);

    for (const [at, waiter] of this.#waiting.slice(0, this.#depth).entries()) {
      const old = waiter.promise;
      if (old && !isReview) continue;
      let promise = !waiter.claim && this.#earliest(waiter);
      // A job that would be put off does not give way to those behind it.
      if (old && !(promise?.time <= old.time)) {
        this.used.later++;
        this.#keepPromises(at);
        promise = this.#earliest(waiter);
      }
      if (!promise) return;
      this.#promised[at] = Object.assign(waiter, { promise });
      this.promises.push({ name: waiter.job.name, time: this.#now, expectedStart: promise.time });
      this.used.deep += at > 0;
      this.used.earlier += at > 0 && promise.time < old?.time;
    }
  }

  #keepPromises(count) {
    for (const waiter of this.#promised.splice(count)) waiter.promise = undefined;
  }

  /** Whether forecasts count. They do not if one has proved wrong while the first job waited, and that is late and impatient. */
  get #trusts() {
    const [first] = this.#waiting;
    if (!(this.#now > first.earliestPromise && this.#isImpatient(first))) return true;
    return ![...this.#running, ...this.#ended].some(({ job, start, end = this.#now }) => {
      const { time = Infinity, expectedTime } = job;
      const forecast = start + expectedTime;
      return expectedTime < time && first.job.at <= forecast && forecast < end;
    });
  }

  #lengthOf({ time = Infinity, expectedTime = Infinity }) {
    return this.#trusts ? Math.min(expectedTime, time) : time;
  }

  #endOf({ job, start = 0 }) {
    const end = start + this.#lengthOf(job);
    return end >= this.#now ? end : Math.max(this.#now, start + (job.time ?? Infinity));
  }

  /** The earliest time from which a waiter fits for all its length, beside the other promises, and where. */
  #earliest(waiter) {
    const others = this.#promised.filter((other) => other !== waiter);
    const holds = [
      ...this.#running.map((run) => ({ ...run, until: this.#endOf(run) })),
      ...others.map(({ job, promise }) => ({ job, ...promise })),
    ];
    const ends = [...holds.map(({ until }) => until), ...this.#downtimes.map(({ to }) => to)];
    const times = [this.#now, ...ends.filter((end) => end > this.#now && end < Infinity)];
    for (const time of times.sort((a, b) => a - b)) {
      const ended = holds.filter(({ until, job }) => until <= time && job.tree === waiter.job.tree);
      const back = this.#downtimes.filter(({ to }) => this.#now < to && to <= time);
      const vacated = [
        ...ended.flatMap(({ job, place }) => place.map(([part]) => (job.whole ? part.node : part))),
        ...(waiter.job.group ? [] : back.map(({ node }) => node)),
      ];
      const until = time + this.#lengthOf(waiter.job);
      const taken = mostOf(this.#moments(time, until, others));
      const place = this.#find(waiter.job, taken, vacated, this.#downFor(waiter.job, time));
      if (place) return { time, until, place };
    }
    return undefined;
  }

  /** Where a waiter can start now, and for all its length leave alone the promises of some others. */
  #placeNow({ job }, others, { length = this.#lengthOf(job), reserved = [], ...except } = {}) {
    const moments = this.#moments(this.#now, this.#now + length, others, except);
    const taken = [...mostOf([this.#taken(except), ...moments]), ...reserved];
    const place = this.#find(job, taken, [], this.#downFor(job, this.#now));
    this.used.downtime += !place && Boolean(this.#find(job, taken));
    return place;
  }

  /** What will be taken at the start of a span of time, and at each promised start within it. */
  #moments(from, until, promised, { but = [], butClaimsOf } = {}) {
    const promises = promised.map(({ promise }) => promise);
    const starts = promises.map(({ time }) => time).filter((time) => from < time && time < until);
    return [from, ...starts].map((moment) => [
      ...this.#taken({
        but: [...but, ...this.#running.filter((run) => this.#endOf(run) <= moment)],
        butClaimsOf,
      }),
      ...promises.flatMap((one) => (one.time <= moment && moment < one.until ? one.place : [])),
    ]);
  }

  /** The nodes that have downtime within a job's time limit. */
  #downFor({ time = Infinity }, start) {
    const within = this.#downtimes.filter(({ from, to }) => from < start + time && start < to);
    return within.map(({ node }) => node);
  }

  // Reservations, where time limits do not tell.

  /** What those ahead of a waiter, that have no promise, keep from it. */
  #reserved(waiter) {
    const { job } = waiter;
    const ahead = this.#waiting.slice(0, this.#waiting.indexOf(waiter));
    const reserved = [];
    const reserves = (other, what) =>
      other?.overtaken[what] >= this.#limits.before && !other.claim && !other.promise;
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

  #countOvertakings(job, ahead) {
    const [first] = ahead;
    this.#plan();
    first.earliestPromise = Math.min(first.earliestPromise, first.promise?.time ?? Infinity);
    const taken = this.#running.flatMap(({ place }) => place);
    const count = (other, what) => {
      const isLoan = this.#isDemoted({ job }) && !this.#isDemoted(other);
      other.overtaken[what] = (other.overtaken[what] ?? 0) + (isLoan ? this.#limits.before : 1);
      this.used.loan += isLoan;
    };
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
      .filter((run) => !this.#isDemoted(waiter) || run.job.account === job.account)
      .sort(
        (a, b) =>
          !a.isStopping - !b.isStopping ||
          a.job.priority - b.job.priority ||
          b.start - a.start ||
          a.number - b.number,
      );
    if (candidates.length === 0) return false;
    // It is not known when the job would start, so it leaves every promise ahead of it alone.
    const ahead = this.#promised.slice(0, this.#waiting.indexOf(waiter));
    const reserved = this.#reserved(waiter);
    const without = (but) => this.#placeNow(waiter, ahead, { length: Infinity, reserved, but });
    if (without([])) return false;
    const enough = candidates.findIndex((_, at) => without(candidates.slice(0, at + 1)));
    if (enough < 0) return false;
    if (this.#defers(waiter)) return true;

    let victims = candidates.slice(0, enough + 1);
    for (const victim of victims.toReversed()) {
      const others = victims.filter((other) => other !== victim);
      if (without(others)) victims = others;
    }
    waiter.claim = { victims, place: without(victims), number: this.used.preemption++ };
    waiter.isAdmitted = true;
    this.#demote();
    this.#reviewed = undefined;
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

  /** The first nodes that have room and are not `down`, and their first parts; those that are `vacated` before the rest. */
  #find(job, taken, vacated = [], down = this.#downFor({ time: 1 }, this.#now)) {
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
      vacated.some((one) => one === node || one?.node === node),
    )
      .filter((node) => depth > 0 || ![...this.#drained, ...this.#absent, ...down].includes(node))
      .map(placeOn)
      .filter(Boolean);
    if (places.length < job.nodes) return undefined;
    return [...places.slice(0, job.nodes).flat(), ...Object.entries(job.meters)];
  }
}

/** Of each part, the most that is taken at any of some moments. */
function mostOf(moments) {
  const most = new Map();
  for (const taken of moments) {
    const sums = new Map();
    for (const [part, amount] of taken) sums.set(part, (sums.get(part) ?? 0) + amount);
    for (const [part, sum] of sums) most.set(part, Math.max(sum, most.get(part) ?? 0));
  }
  return [...most];
}

function amountOf({ nodes, cores = 0 }, what) {
  return what === 'tasks' ? 1 : nodes * cores;
}

function handicapOf({ shortFirst, time = Infinity, expectedTime = Infinity }) {
  const duration = Math.min(time, expectedTime);
  return shortFirst ? 2 * (duration < Infinity ? duration : DAY) : 0;
}

function hasRoom(meter, job, taken) {
  const uses = taken.filter(([part]) => part === meter);
  return (
    uses.reduce((sum, [, level]) => sum + level, job.meters[meter]) <= (job.bounds?.[meter] ?? 100)
  );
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
