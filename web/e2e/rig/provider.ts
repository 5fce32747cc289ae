import { createServer, type Server } from "node:http";
import Provider from "oidc-provider";
import { listen } from "./proxy";

/** Starts a real OpenID provider at which whoever comes is ada@example.com, and returns the relay's flags for it. */
export async function startProvider(relayOrigin: string): Promise<{ server: Server; flags: string[] }> {
  const server = createServer();
  const issuer = `http://127.0.0.1:${await listen(server)}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "perch", token_endpoint_auth_method: "none", redirect_uris: [`${relayOrigin}/auth/callback`] },
    ],
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    conformIdTokenClaims: false,
    cookies: { keys: ["made up for the test"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: "ada@example.com", email_verified: true }),
    }),
  });
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return serve(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "ada", clientId: "perch" });
    grant.addOIDCScope(String(params.scope));
    await provider.interactionFinished(request, response, {
      login: { accountId: "ada" },
      consent: { grantId: await grant.save() },
    });
  });
  return { server, flags: ["--oidc-issuer", issuer, "--oidc-client-id", "perch", "--oidc-domain", "example.com"] };
}
