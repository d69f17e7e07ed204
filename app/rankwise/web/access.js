// What the key in use may do. Pages leave out the controls that it would be refused.

import { call } from "./api.js";

const SCOPES = ["read", "write", "admin"];

export const access = { scope: "read", dataset: null };

export const loadAccess = async () => Object.assign(access, await call("GET", "/access"));

export const may = (scope) => SCOPES.indexOf(access.scope) >= SCOPES.indexOf(scope);
