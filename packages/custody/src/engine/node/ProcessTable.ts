/** A living process. A pid may be given out again, so its identity is the pid together with `start`. */
export interface Entry {
  readonly pid: number
  readonly ppid: number
  readonly group: number
  /** The process group stands in where the system does not tell sessions. */
  readonly session: number
  /** When it was born, on the table's clock. */
  readonly start: number
}

/** The system's processes. A method throws or rejects when it cannot look, and never takes that for "gone". */
export interface ProcessTable {
  /** A time no later than the `start` of any process yet to be born. */
  readonly now: () => number
  /** Lets `newcomers` pass over all that has been born so far. */
  readonly skipToNow: () => void
  /** Brings the answers of `get` and `newcomers` up to date. */
  readonly refresh: () => Promise<void>
  readonly get: (pid: number) => Entry | undefined
  /** Every process born since the last call, and perhaps others, apart from those to `skip`. */
  readonly newcomers: (skip: (pid: number) => boolean) => ReadonlyArray<Entry>
  /** The marker's tokens for each pid. With `undefined` they cannot be told yet, and are worth asking for again. */
  readonly tokens: (pids: ReadonlyArray<number>) => Promise<ReadonlyMap<number, ReadonlyArray<string> | undefined>>
  readonly argv: (pid: number) => ReadonlyArray<string>
}
