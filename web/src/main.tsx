import { render } from "preact";
import { root } from "./browser/site";
import { parseFragment, parseSessionId } from "./protocol/link";
import { SessionPage } from "./session/SessionPage";
import { messageOf } from "./ui/hooks";
import { Lazy } from "./ui/Lazy";
import { OpenLink } from "./ui/OpenLink";
import { Screen } from "./ui/Screen";

/** Chooses the page for this address. Moving between pages is the browser's own navigation. */
function route() {
  const [page = "", id = ""] = location.pathname.slice(root.pathname.length).split("/");
  const embedded = page === "embed";
  let session = "";
  try {
    if (page === "s" || embedded) session = parseSessionId(id);
    // The one page that may be framed never touches this browser's sign-in.
    if (embedded || (page === "s" && location.hash)) {
      const access = parseFragment(session, location.hash);
      if (embedded && access.controlKey) {
        throw new Error(
          "Only a viewer-only link can be embedded. This one can steer the session, so revoke it if it has been published.",
        );
      }
      return <SessionPage access={access} embedded={embedded} />;
    }
  } catch (error) {
    return (
      <Screen icon="alert" title="This link cannot be opened">
        <p>{messageOf(error)}</p>
        {!embedded && <OpenLink />}
      </Screen>
    );
  }
  return (
    <Lazy load={() => import("./home/DeviceApp")}>
      {({ DeviceApp }) => <DeviceApp page={page} session={session} />}
    </Lazy>
  );
}

const container = document.getElementById("app");
// Some programs escape the # of a link.
if (location.pathname.includes("%23")) location.replace(location.href.replace("%23", "#"));
else if (container) render(route(), container);
addEventListener("hashchange", () => location.reload());
