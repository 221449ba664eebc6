// What the launcher tells a host, and what the host tells it after each round. Both travel as JSON.

/** `daemon` is the supervisor engine in the user's daemon, through `Remote.layer`. */
export const engines = ["supervisor", "node", "daemon"] as const
export type EngineName = (typeof engines)[number]

export const jobsPerRound = 50

export interface Orders {
  readonly engine: EngineName
  readonly seed: string
  readonly firstRound: number
  readonly rounds: number
}

/** In bytes, after a full collection. */
export interface Memory {
  readonly heap: number
  readonly resident: number
}

/** The processes that live as long as a run does. Only one host has a daemon. */
export const measured = ["host", "daemon"] as const
export type Measured = (typeof measured)[number]

export type Measurement = Readonly<Partial<Record<Measured, Memory>>>

export interface Report {
  /** How often each thing happened in the round. */
  readonly counts: Readonly<Record<string, number>>
  readonly violations: ReadonlyArray<string>
  readonly memory?: Measurement | undefined
}
