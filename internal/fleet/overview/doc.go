// Package overview is the fleet as a user sees it: what `edict status` prints and
// the dashboard draws. A Cache follows the management cluster and stores nothing there.
// Rights narrows what it holds to one viewer's part, and Build turns that into a Fleet.
//
// It lives beside the reconcilers so that it selects clusters and orders waves with their code.
package overview
