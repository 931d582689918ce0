# A patch for Argo CD's ConfigMap argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.config.projectsveltos.io_ClusterProfile: &check |
    local byReason = {
      Failed = "Degraded", Unreachable = "Degraded", Drifted = "Degraded",
      NotEnforced = "Degraded", BlocksTooMuch = "Degraded", RolledBack = "Degraded", BreakGlass = "Degraded",
      Paused = "Suspended", DryRun = "Suspended", NoClusters = "Suspended",
      Delayed = "Suspended", AwaitingApproval = "Suspended", WindowClosed = "Suspended", AwaitingClean = "Suspended",
    }

    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, stalled = conditions.Ready, conditions.Stalled

    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "the hub has not seen this generation yet"}
    end
    if ready.status == "True" and obj.metadata.deletionTimestamp == nil then
      return {status = "Healthy", message = ready.message}
    end
    if stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = ready.message}
    end
    return {status = byReason[ready.reason] or "Progressing", message = ready.message}
  resource.customizations.health.config.projectsveltos.io_Profile: *check
  resource.customizations.health.config.projectsveltos.io_ClusterPromotion: *check
