// How a job is asked to end.
import { Schema } from "effect"
import { isSignal } from "./signals.ts"
import * as Is from "./validate.ts"

export const Signal = Is.expecting<NodeJS.Signals>('a name such as "SIGINT"', isSignal)

export const StopOrder = Schema.Literals(["parents", "together", "leader"])
export type StopOrder = typeof StopOrder.Type
