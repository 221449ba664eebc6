export { type FakeEngine, type FakeScript, makeFakeEngine } from "./fakeEngine.ts"
export type { FakeProcess, SignalResponse } from "./FakeProcess.ts"
export { leakCheck, Leaked, type LeakOptions } from "./leakCheck.ts"
export { type Fault, sweep, SweepFailed, type SweepOptions, type SweepRun } from "./sweep.ts"
