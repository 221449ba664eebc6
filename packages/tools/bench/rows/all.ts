import type { Row } from "../ways.ts"
import { commands } from "./commands.ts"
import { data } from "./data.ts"
import { processes } from "./processes.ts"
import { terminals } from "./terminals.ts"

export const rows: ReadonlyArray<Row> = [...commands, ...data, ...terminals, ...processes]
