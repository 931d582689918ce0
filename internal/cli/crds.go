package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/edict/edict/api"
)

func crdsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print Edict's CustomResourceDefinitions, and the admission policy that guards Interventions",
		Example: "  edict crds | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := api.WriteCRDs(command.OutOrStdout()); err != nil {
				return err
			}
			_, err := io.WriteString(command.OutOrStdout(), api.AdmissionPolicies)
			return err
		},
	}
}
