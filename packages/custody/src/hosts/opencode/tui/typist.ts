import { callOn, type Row } from "./remote.ts"
import type { Views } from "./Views.ts"
import { isRunning } from "./wording.ts"

/** Sends the person's keys to a job. One call is under way at a time, so the keys arrive in order. */
export const makeTypist = ({ tui, board, complain }: Views, row: Row): ((data: Uint8Array) => void) => {
  const unsent: Array<Uint8Array> = []
  let turn: Promise<unknown> = Promise.resolve()
  const send = async (): Promise<void> => {
    const data = Buffer.concat(unsent.splice(0)).toString("base64")
    if (data !== "" && isRunning(board.latest(row))) await callOn(tui, row, "type", { data })
  }
  return (data) => {
    unsent.push(data)
    turn = turn.then(send).catch(complain)
  }
}
