package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DebuggingConfigurationName is that of the one DebuggingConfiguration that counts.
const DebuggingConfigurationName = "default"

// DebuggingConfiguration changes the hub's log level while it runs.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type DebuggingConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DebuggingConfigurationSpec `json:"spec,omitempty"`
}

// DebuggingConfigurationList is a list of DebuggingConfigurations.
// +kubebuilder:object:root=true
type DebuggingConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DebuggingConfiguration `json:"items"`
}

// DebuggingConfigurationSpec has a level for each of Sveltos's programs. The hub is all of them, and takes the most detailed.
type DebuggingConfigurationSpec struct {
	Configuration []ComponentConfiguration `json:"configuration,omitempty"`
}

// ComponentConfiguration is the level of one program, such as AddonManager.
type ComponentConfiguration struct {
	Component string `json:"component"`
	// +kubebuilder:validation:Enum=LogLevelNotSet;LogLevelInfo;LogLevelDebug;LogLevelVerbose
	LogLevel string `json:"logLevel,omitempty"`
}
