import type { LeaderExit } from "../Engine.ts"
import { signalName } from "../../model/signals.ts"

/** An exit as a runtime reports it. A signal comes by name or by number, and 0 means none. */
export const leaderExit = (exitCode: number | null, signal: string | number | null): LeaderExit =>
  signal
    ? { _tag: "Signaled", signal: typeof signal === "number" ? signalName(signal) : signal }
    : { _tag: "Exited", exitCode: exitCode ?? 0 }
