package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "lib.projectsveltos.io", Version: "v1beta1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&SveltosCluster{}, &SveltosClusterList{},
		&ClusterSet{}, &ClusterSetList{},
		&Set{}, &SetList{},
		&RoleRequest{}, &RoleRequestList{},
		&Techsupport{}, &TechsupportList{},
		&DebuggingConfiguration{}, &DebuggingConfigurationList{},
		&Classifier{}, &ClassifierList{},
		&ClassifierReport{}, &ClassifierReportList{},
		&ManagementClusterClassifier{}, &ManagementClusterClassifierList{},
		&EventSource{}, &EventSourceList{},
		&EventReport{}, &EventReportList{},
		&HealthCheck{}, &HealthCheckList{},
		&HealthCheckReport{}, &HealthCheckReportList{},
		&ClusterHealthCheck{}, &ClusterHealthCheckList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
