import type { Tree } from "../Engine.ts"
import type { Report } from "./Family.ts"

export interface Diagnostics {
  readonly report: Report
  readonly listen: Tree["onDiagnostic"]
}

/** Passes on a tree's errors, and keeps those that come before anyone listens, each once. */
export const makeDiagnostics = (): Diagnostics => {
  const early = new Set<string>()
  let listener: Report = (message) => void early.add(message)
  return {
    report: (message) => listener(message),
    listen: (next) => {
      listener = next
      for (const message of early) next(message)
      early.clear()
    },
  }
}
