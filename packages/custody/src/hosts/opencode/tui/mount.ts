// Puts the views into the host's TUI.
import { createEffect, createSignal, mapArray, untrack } from "solid-js"
import { answerDialog } from "./answerDialog.ts"
import { makeJobStore, type RequestRow } from "./JobStore.ts"
import { addCommands } from "./commands.ts"
import type { Element, Tui } from "./host.ts"
import { joinHostShells } from "./hostShells.ts"
import { outputDialog } from "./outputDialog.ts"
import { screenDialog } from "./screenDialog.ts"
import { sidebar } from "./sidebar.ts"
import { strip } from "./strip.ts"
import { coloursOf, type ViewContext } from "./ViewContext.ts"
import { isRunning, labelOf, messageOf } from "./describe.ts"

const makeViews = (tui: Tui): ViewContext => {
  const store = makeJobStore(tui)
  const [seen, setSeen] = createSignal<ReadonlyArray<string>>([])
  // Without `untrack`, a change in anything that a dialog read as it was made would make it anew, and drop its input.
  const show = (make: () => Element): void => tui.ui.dialog.show(() => untrack(make))
  const views: ViewContext = {
    tui,
    store,
    colours: coloursOf(tui),
    open: (row) => {
      if (!isRunning(row)) setSeen([...seen(), row.id])
      show(() => (row.pty && isRunning(row) ? screenDialog : outputDialog)(views, row))
    },
    answer: (request) => show(() => answerDialog(views, request)),
    leave: (row) => {
      const request = store.requestOf(row)
      if (request === undefined) tui.ui.dialog.clear()
      else views.answer(request)
    },
    isSeen: ({ id }) => seen().includes(id),
    isInHostViews: joinHostShells(tui, store),
    showError: (error) => tui.ui.toast.show({ message: messageOf(error), variant: "error" }),
  }
  return views
}

/** Alerts the user to each new request. Its dialog is not opened, since it would take keys meant for the chat. */
const announceRequests = ({ tui, store }: ViewContext): void => {
  const announce = (request: RequestRow): void => {
    const message = `A terminal needs your answer: ${labelOf(request)}`
    tui.attention.notify({ message, sound: { name: "question" } }).catch(() => {})
    if (!store.requests().includes(request))
      tui.ui.toast.show({ message, variant: "warning", sessionID: request.owner })
  }
  createEffect(
    mapArray(
      () => store.allRequests().map(({ id }) => id),
      (id) =>
        store
          .allRequests()
          .filter((request) => request.id === id)
          .forEach(announce),
    ),
  )
}

export const mount = (tui: Tui): void => {
  const [views, setViews] = createSignal<ViewContext | undefined>(undefined)
  const once = (make: (views: ViewContext) => Element) => () => {
    const ready = views()
    return ready && untrack(() => make(ready))
  }
  // The `app` slot draws nothing here. It lasts as long as the plugin, and so owns the timers, listeners and commands.
  tui.ui.slot({
    append: "app",
    render: () => {
      const made = makeViews(tui)
      addCommands(made)
      announceRequests(made)
      setViews(made)
    },
  })
  tui.ui.slot({ append: "sidebar.content", render: () => once(sidebar) })
  tui.ui.slot({ append: "session.composer.top", render: (input) => once((views) => strip(views, input.sessionID)) })
}
